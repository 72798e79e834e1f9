/*
 * condition.h
 *	  An SQL condition that a function is given as text.
 */
#ifndef FLASH_CALL_CONDITION_H
#define FLASH_CALL_CONDITION_H

/*
 * Returns the condition in a form that can stand anywhere in a statement as one operand.  Raises an
 * error, which names the argument, unless it is a single expression with no parameters.
 */
extern char *flash_condition_sql(const char *argument, const char *condition);

#endif /* FLASH_CALL_CONDITION_H */
