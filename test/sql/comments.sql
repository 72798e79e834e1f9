-- Every function, view, type, operator and access method of the extension has a comment.
SELECT classid::regclass, count(*) > 0 AS exists,
	string_agg(pg_describe_object(classid, objid, 0), ', ') FILTER (WHERE description IS NULL) AS lacking
FROM pg_depend LEFT JOIN pg_description ON (classoid, objoid, pg_description.objsubid) = (classid, objid, 0)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'flash')
	AND (classid = ANY ('{pg_proc,pg_class,pg_operator,pg_am}'::regclass[])
		OR classid = 'pg_type'::regclass
			AND objid IN (SELECT oid FROM pg_type WHERE typrelid = 0 AND typelem = 0))
GROUP BY 1 ORDER BY classid::regclass::text COLLATE "C";
