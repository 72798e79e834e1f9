\set ECHO none
-- Lists what the extension named by :extension offers to programs, alike on every PostgreSQL.
-- Costs and comments may change, and are left out.
\pset format unaligned
\pset tuples_only on
\pset fieldsep ' | '

CREATE TEMP VIEW members AS
SELECT classid::regclass::text AS catalog, objid AS oid
FROM pg_depend JOIN pg_extension AS e ON (refclassid, refobjid) = (e.tableoid, e.oid)
WHERE deptype = 'e' AND extname = :'extension';

CREATE FUNCTION pg_temp.grants(acl aclitem[], kind "char", owner oid) RETURNS text
RETURN (SELECT coalesce(string_agg(item, ', ' ORDER BY item COLLATE "C"), 'no grants')
	FROM aclexplode(coalesce(acl, acldefault(kind, owner))),
		concat(privilege_type, ' to ', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS item
	WHERE grantee <> owner);

\echo == Extension
SELECT extname, extrelocatable, requires, superuser, trusted
FROM pg_extension JOIN pg_available_extension_versions ON (name, version) = (extname, extversion)
WHERE extname = :'extension';

\echo == Catalogs that have its objects
SELECT DISTINCT catalog COLLATE "C" FROM members ORDER BY 1;

-- Later versions count array types and row types as members too.
\echo == Types
SELECT typname, 'length ' || typlen, 'alignment ' || typalign::text, 'storage ' || typstorage::text,
	typinput, typoutput, typreceive, typsend, typmodin, pg_temp.grants(typacl, 'T', typowner)
FROM pg_type JOIN members USING (oid)
WHERE catalog = 'pg_type' AND typrelid = 0 AND typelem = 0 ORDER BY 1;

\echo == Functions and aggregates
SELECT format('%s(%s)', proname, pg_get_function_arguments(oid)) COLLATE "C", pg_get_function_result(oid),
	concat_ws(' ', CASE prokind WHEN 'a' THEN 'aggregate' WHEN 'p' THEN 'procedure' END,
		CASE provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' ELSE 'volatile' END,
		CASE WHEN proisstrict THEN 'strict' END, CASE WHEN proleakproof THEN 'leakproof' END,
		CASE WHEN prosecdef THEN 'security definer' END,
		CASE proparallel WHEN 's' THEN 'safe' WHEN 'r' THEN 'restricted' ELSE 'unsafe' END),
	pg_temp.grants(proacl, 'f', proowner)
FROM pg_proc JOIN members USING (oid) WHERE catalog = 'pg_proc' ORDER BY 1;

-- A database that was made with an earlier release looks for these in the new library.
\echo == Symbols
SELECT DISTINCT probin COLLATE "C", prosrc COLLATE "C"
FROM pg_proc JOIN members USING (oid) WHERE catalog = 'pg_proc' AND probin IS NOT NULL ORDER BY 1, 2;

\echo == Operators
SELECT oid::regoperator::text COLLATE "C", oprresult::regtype, oprcode::regprocedure,
	CASE oprcom WHEN oid THEN 'commutes' WHEN 0 THEN 'no commutator' ELSE oprcom::regoperator::text END
FROM pg_operator JOIN members USING (oid) WHERE catalog = 'pg_operator' ORDER BY 1;

\echo == Casts
SELECT format('%s to %s', castsource::regtype, casttarget::regtype) COLLATE "C", castfunc::regprocedure,
	CASE castcontext WHEN 'i' THEN 'implicit' WHEN 'a' THEN 'assignment' ELSE 'explicit' END
FROM pg_cast JOIN members USING (oid) WHERE catalog = 'pg_cast' ORDER BY 1;

\echo == Access methods
SELECT amname, amhandler FROM pg_am JOIN members USING (oid) WHERE catalog = 'pg_am' ORDER BY 1;

\echo == Operator classes
SELECT opcname, opcintype::regtype, CASE WHEN opcdefault THEN 'default' ELSE 'not default' END,
	(SELECT 'family ' || opfname FROM pg_opfamily WHERE oid = opcfamily)
FROM pg_opclass JOIN members USING (oid) WHERE catalog = 'pg_opclass' ORDER BY 1;

\echo == Operator families
SELECT opfname, format('(%s, %s)', lefttype::regtype, righttype::regtype) COLLATE "C",
	string_agg(item, ', ' ORDER BY item COLLATE "C")
FROM pg_opfamily JOIN members USING (oid), LATERAL (
		SELECT amoplefttype, amoprighttype,
			concat('operator ', amopstrategy, ' ', oprname, CASE amoppurpose WHEN 'o' THEN ' for order' END)
		FROM pg_amop JOIN pg_operator AS o ON o.oid = amopopr WHERE amopfamily = members.oid
		UNION ALL
		SELECT amproclefttype, amprocrighttype, concat('function ', amprocnum, ' ', amproc)
		FROM pg_amproc WHERE amprocfamily = members.oid) AS items (lefttype, righttype, item)
WHERE catalog = 'pg_opfamily' GROUP BY 1, 2 ORDER BY 1, 2;

\echo == Views
SELECT relname, (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = members.oid AND attnum > 0),
	pg_temp.grants(relacl, 'r', relowner)
FROM pg_class JOIN members USING (oid) WHERE catalog = 'pg_class' ORDER BY 1;
\set ECHO all
