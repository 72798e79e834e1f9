/*
 * hooks.h
 *	  Attaches the plan nodes to the planner.
 */
#ifndef FLASH_HOOKS_H
#define FLASH_HOOKS_H

extern void flash_install_planner_hooks(void);

#endif /* FLASH_HOOKS_H */
