import { ALL_ROWS } from './changes.js'
import { SPELLINGS } from './keys.js'
import { quoteName, quotePath, quoteText, quoteTexts, type Declaration } from './names.js'

/** The SQLSTATE of the notice by which a trigger tells its own connection what changed. */
export const CHANGE_NOTICE = 'HF001'
/** The SQLSTATE of a table or column that cannot be followed. */
export const REFUSAL = 'HF002'

const MOST_ROWS_A_STATEMENT = 1000
const MOST_UNREAD_STATEMENTS = 100_000
const MOST_BYTES_A_TABLE = 1_000_000
const MOST_DELETES_AT_ONCE = 20_000

/** With its own path, a function cannot be led to another role's objects. */
const SAFE_PATH = 'SET search_path = pg_catalog, pg_temp'
/** A plan that was made while the change table was empty is kept when it is full. */
const BY_INDEX = 'SET enable_seqscan = off SET jit = off'
const ONE_AT_A_TIME = "PERFORM pg_advisory_xact_lock(hashtext('holdfast migration'));"

const storage = (s: string) => `
-- Unlogged, so that writers pay for no WAL. A crash or a failover empties both. That shows as a new epoch, which is
-- needed anyway: commits may have been lost, and transaction ids may come again.
CREATE UNLOGGED TABLE ${s}.changes (xid xid8 NOT NULL, relation text NOT NULL, keys text NOT NULL);
CREATE INDEX ON ${s}.changes (xid);
CREATE UNLOGGED TABLE ${s}.state (
  is_only boolean PRIMARY KEY DEFAULT true,
  epoch uuid NOT NULL DEFAULT gen_random_uuid(),
  -- Changes of older transactions may have been deleted.
  horizon xid8 NOT NULL DEFAULT '0',
  next_horizon xid8 NOT NULL DEFAULT '0',
  moved_at timestamptz NOT NULL DEFAULT now()
);
-- About how many statements came since a follower was last here, and the last transaction that left one out for being
-- too many. Sequences, because a writer can neither wait for one nor fail on one, at any isolation level.
CREATE SEQUENCE ${s}.unread;
CREATE SEQUENCE ${s}.skipped;`

const catalog = (s: string) => `
CREATE FUNCTION ${s}.token(value text) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN length(value) <= 64 AND value COLLATE "C" !~ '[^A-Za-z0-9_-]' THEN value
    ELSE '#' || encode(sha256(convert_to(value, 'UTF8')), 'hex') END
$$;

-- The table and its partitions or children. A statement fires the triggers of only the one that it names.
CREATE FUNCTION ${s}.members(root regclass) RETURNS regclass[] LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN ARRAY(
    WITH RECURSIVE tree(member) AS (SELECT root::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
    SELECT member FROM tree);
END $$;

-- The columns whose equal values have one spelling.
CREATE FUNCTION ${s}.kinds(root regclass) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN (
  WITH RECURSIVE base(name, type) AS (
    SELECT attname, atttypid FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation
    WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND collisdeterministic IS NOT FALSE AND attgenerated <> 'v'
    UNION ALL SELECT name, typbasetype FROM base JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd')
  SELECT jsonb_strip_nulls(coalesce(jsonb_object_agg(name, CASE
    WHEN type IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) THEN 'integer'
    WHEN type IN ('text'::regtype, 'varchar'::regtype) OR typtype = 'e' THEN 'text'
    WHEN type = 'bpchar'::regtype THEN 'char'
    WHEN type = ANY ('{numeric, uuid, boolean, date, bytea}'::regtype[]) THEN type::regtype::text END), '{}'))
  FROM base JOIN pg_type ON pg_type.oid = type WHERE typtype <> 'd');
END $$;

-- The name of a table's trigger function. Its triggers carry the recorded columns as their argument.
CREATE FUNCTION ${s}.recorder(root regclass) RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN '${s}.record_' || left(encode(sha256(convert_to(root::text, 'UTF8')), 'hex'), 32);
END $$;

CREATE FUNCTION ${s}.recorded(root regclass) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN coalesce((
  SELECT convert_from(rtrim(tgargs, decode('00', 'hex')), getdatabaseencoding())::jsonb FROM pg_trigger
  WHERE tgrelid = root AND tgfoid = to_regproc(${s}.recorder(root)) LIMIT 1), '{}');
END $$;

-- Why some write would go unseen, or some value unmatched.
CREATE FUNCTION ${s}.refusal(root regclass, columns text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE members regclass[] := ${s}.members(root);
BEGIN RETURN (
  SELECT format('%s is not a plain or partitioned table', oid::regclass) FROM pg_class
  WHERE oid = ANY (members) AND relkind NOT IN ('r', 'p')
  UNION ALL SELECT format('%s is written through %s too, so follow that', inhrelid::regclass, inhparent::regclass)
  FROM pg_inherits WHERE inhrelid = ANY (members) AND inhparent <> ALL (members)
  UNION ALL SELECT format('%s is written by a subscription, which fires no statement triggers', srrelid::regclass)
  FROM pg_subscription_rel WHERE srrelid = ANY (members)
  UNION ALL SELECT CASE WHEN attname IS NULL THEN format('%s has no column %I', root, name)
    ELSE format('%s.%I is %s, whose equal values cannot be matched', root, name,
      CASE WHEN attgenerated = 'v' THEN 'a virtual column' ELSE format_type(atttypid, NULL) END
      || coalesce((SELECT format(' COLLATE %I', collname) FROM pg_collation
        WHERE oid = attcollation AND NOT collisdeterministic), '')) END
  FROM unnest(columns) name LEFT JOIN pg_attribute ON attrelid = root AND attname = name AND attnum > 0
  WHERE NOT ${s}.kinds(root) ? name
  LIMIT 1);
END $$;

CREATE FUNCTION ${s}.status(root regclass) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  members regclass[] := ${s}.members(root);
  recorder oid := to_regproc(${s}.recorder(root));
  recorded jsonb := ${s}.recorded(root);
  kinds jsonb := ${s}.kinds(root);
BEGIN RETURN jsonb_build_object(
  'isRecorded', ${s}.refusal(root, '{}') IS NULL AND 4 * cardinality(members) =
    (SELECT count(*) FROM pg_trigger WHERE tgrelid = ANY (members) AND tgfoid = recorder AND tgenabled = 'A'),
  'kinds', (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(recorded) WHERE kinds -> key = value),
  'isOutdated', NOT kinds @> recorded,
  -- It changes with whatever alters rows without a trigger, and with a trigger that was off for a moment.
  'fingerprint', (SELECT left(encode(sha256(string_agg(part, ' ' ORDER BY part)::bytea), 'hex'), 32) FROM (
    SELECT concat(oid, ':', xmin) FROM pg_class WHERE oid = ANY (members)
    UNION ALL SELECT concat(oid, ':', xmin) FROM pg_trigger WHERE tgrelid = ANY (members) AND tgfoid = recorder
    UNION ALL SELECT concat(oid, ':', xmin) FROM pg_proc WHERE oid = recorder
    UNION ALL SELECT concat(inhrelid, ':', xmin) FROM pg_inherits WHERE inhrelid = ANY (members)
    UNION ALL SELECT concat(attnum, ':', a.xmin, ':', e.xmin) FROM pg_attribute a LEFT JOIN pg_type t ON t.oid = atttypid
      LEFT JOIN pg_enum e ON enumtypid = coalesce(nullif(typbasetype, 0), nullif(typelem, 0), atttypid)
      WHERE attrelid = root) parts(part)));
END $$;`

/** The SQL that gives the keys of one row `r`, as a template for `format`. */
const SPELLING_BY_KIND = (s: string) =>
  Object.entries(SPELLINGS)
    .map(([kind, { sql, isPlain }]) => {
      const value = sql.replace('%I', 'r.%I')
      return `WHEN '${kind}' THEN ${quoteText(isPlain ? value : `${s}.token(${value})`)}`
    })
    .join('\n      ')

/** A template for `format`: the table's token, and the keys of a row `r`. */
const recorderBody = (s: string) => {
  const keysOf = (...tables: string[]) => {
    const rows = tables.map((table) => `SELECT %2$s FROM ${table} r`).join(' UNION ALL ')
    return `changed := ARRAY(${rows} LIMIT ${tables.length * MOST_ROWS_A_STATEMENT + 1});
      is_bulk := cardinality(changed) > ${tables.length * MOST_ROWS_A_STATEMENT};`
  }
  return `
DECLARE changed text[]; is_bulk boolean := true; keys text;
BEGIN
  BEGIN
    IF TG_OP = 'UPDATE' THEN
      ${keysOf('old_rows', 'new_rows')}
    ELSIF TG_OP = 'INSERT' THEN
      ${keysOf('new_rows')}
    ELSIF TG_OP = 'DELETE' THEN
      ${keysOf('old_rows')}
    END IF;
  -- A column was dropped or changed since. The write must not fail for that, so it counts for all rows.
  EXCEPTION WHEN OTHERS THEN NULL;
  END;
  IF cardinality(changed) = 0 THEN RETURN NULL; END IF;
  keys := CASE WHEN is_bulk THEN '${ALL_ROWS}' ELSE array_to_string(changed, ' ') END;

  -- Never nextval: the writer's lastval() would give our number in place of its new row's id.
  PERFORM setval('${s}.unread', last_value + 1) FROM ${s}.unread WHERE last_value <= ${MOST_UNREAD_STATEMENTS};
  IF FOUND THEN
    INSERT INTO ${s}.changes VALUES (pg_current_xact_id(), %1$L, keys);
  ELSE
    PERFORM setval('${s}.skipped', pg_current_xact_id()::text::bigint);
  END IF;
  -- Only a role that may follow has a use for it. No setting would tell better: PgBouncer passes those on to other
  -- clients. INFO is sent whatever client_min_messages is, and psql does not show the two fields.
  IF has_schema_privilege(session_user, '${s.slice(1, -1)}', 'USAGE') THEN
    RAISE INFO USING ERRCODE = '${CHANGE_NOTICE}', MESSAGE = 'holdfast: recorded', TABLE = %1$L, COLUMN = keys;
  END IF;
  RETURN NULL;
END`
}

const triggers = (s: string) => `
CREATE FUNCTION ${s}.attach(root regclass, member regclass, kinds jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE event text; tables text;
BEGIN
  FOR event, tables IN VALUES ('insert', 'REFERENCING NEW TABLE new_rows'), ('delete', 'REFERENCING OLD TABLE old_rows'),
    ('update', 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows'), ('truncate', '')
  LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s %s EXECUTE FUNCTION %s(%L)',
      '${s.slice(1, -1)}_' || event, event, member, tables, ${s}.recorder(root), kinds);
    -- ALWAYS: also for a session that has set session_replication_role.
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', member, '${s.slice(1, -1)}_' || event);
  END LOOP;
END $$;

-- Writes a trigger function for exactly these columns. Its queries are static, so each session plans them once.
CREATE FUNCTION ${s}.record(root regclass, columns text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  kinds jsonb; relation text; keys text;
  keeper regrole := (SELECT relowner FROM pg_class WHERE oid = '${s}.changes'::regclass);
BEGIN
  IF NOT pg_has_role(keeper, 'USAGE') THEN
    RAISE USING ERRCODE = '${REFUSAL}',
      MESSAGE = format('the change table in ${s} belongs to %s, so give this role a schema of its own', keeper);
  END IF;
  SELECT ${s}.token(nspname) || '.' || ${s}.token(relname) INTO relation
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE pg_class.oid = root;
  SELECT coalesce(jsonb_object_agg(key, value), '{}'),
    string_agg(format('%L || coalesce(''='' || %s COLLATE "C", '''')', ${s}.token(key), format(CASE value
      ${SPELLING_BY_KIND(s)} END, key)), ' || '' '' || ')
  INTO kinds, keys FROM jsonb_each_text(${s}.kinds(root)) WHERE key = ANY (columns);

  EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} AS %L',
    ${s}.recorder(root), format($body$${recorderBody(s)}$body$, relation, coalesce(keys, '''''::text')));
  EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', ${s}.recorder(root));
  -- It runs as its owner, who must be able to write the change table, and need be no more than that.
  EXECUTE format('ALTER FUNCTION %s OWNER TO %s', ${s}.recorder(root), keeper);
  PERFORM ${s}.attach(root, member, kinds) FROM unnest(${s}.members(root)) member;
END $$;

-- Adds to the columns that are recorded, and keeps those of other apps and releases. While it waits for a table's
-- lock, that table's writers wait behind it, so it gives up soon.
CREATE FUNCTION ${s}.follow(root regclass, columns text[]) RETURNS void
LANGUAGE plpgsql ${SAFE_PATH} SET lock_timeout = '2s' AS $$
DECLARE refusal text := ${s}.refusal(root, columns);
BEGIN
  IF refusal IS NOT NULL THEN RAISE USING ERRCODE = '${REFUSAL}', MESSAGE = refusal; END IF;
  ${ONE_AT_A_TIME}
  IF ${s}.status(root) @> '{"isRecorded": true, "isOutdated": false}' AND ${s}.recorded(root) ?& columns THEN RETURN; END IF;
  PERFORM ${s}.record(root, columns || ARRAY(SELECT jsonb_object_keys(${s}.recorded(root))));
END $$;

CREATE FUNCTION ${s}.unfollow(root regclass, columns text[]) RETURNS void
LANGUAGE plpgsql ${SAFE_PATH} SET lock_timeout = '2s' AS $$
DECLARE kept text[]; recorder regproc;
BEGIN
  ${ONE_AT_A_TIME}
  kept := ARRAY(SELECT jsonb_object_keys(${s}.recorded(root) - columns));
  IF cardinality(kept) > 0 THEN PERFORM ${s}.record(root, kept); RETURN; END IF;
  -- By its triggers, since the table may have been renamed.
  FOR recorder IN SELECT DISTINCT tgfoid FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
    WHERE tgrelid = root AND pronamespace = '${s}'::regnamespace AND starts_with(proname, 'record_')
  LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', recorder);
  END LOOP;
END $$;

-- Gives triggers to a new partition, and ALWAYS back to those that a plain ENABLE TRIGGER has switched on again.
-- What someone has disabled, or dropped from the table itself, stays as it is.
CREATE FUNCTION ${s}.repair(name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} SET lock_timeout = '50ms' AS $$
DECLARE root regclass := to_regclass(name); recorder oid := to_regproc(${s}.recorder(root));
BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = root AND tgfoid = recorder) THEN RETURN; END IF;
  IF ${s}.refusal(root, '{}') IS NOT NULL THEN RETURN; END IF;
  PERFORM ${s}.attach(root, member, ${s}.recorded(root)) FROM unnest(${s}.members(root)) member
  WHERE (SELECT count(*) = 0 OR count(*) = 4 AND bool_or(tgenabled = 'O') AND bool_and(tgenabled IN ('O', 'A'))
    FROM pg_trigger WHERE tgrelid = member AND tgfoid = recorder);
END $$;`

const following = (s: string) => `
-- For each table, null if there is none.
CREATE FUNCTION ${s}.inspect(name text, columns text[]) RETURNS jsonb LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} AS $$
DECLARE root regclass := to_regclass(name); status jsonb;
BEGIN
  IF root IS NULL THEN RETURN NULL; END IF;
  status := ${s}.status(root);
  IF (status -> 'isRecorded')::boolean AND status -> 'kinds' ?& columns THEN RETURN status; END IF;
  RETURN status || jsonb_build_object('refusal', ${s}.refusal(root, columns));
END $$;

-- What was committed since a snapshot. Neither ids nor times would do as a cursor: they do not commit in order.
CREATE FUNCTION ${s}.poll(relations text[], since pg_snapshot, known_skips text) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} ${BY_INDEX} AS $$
DECLARE skips text;
BEGIN
  IF NOT EXISTS (SELECT FROM ${s}.state WHERE is_only) THEN INSERT INTO ${s}.state DEFAULT VALUES ON CONFLICT DO NOTHING; END IF;
  SELECT last_value INTO skips FROM ${s}.skipped;
  -- A transaction that skipped holds this lock until it ends, and until then the value settles nothing.
  IF skips IS DISTINCT FROM known_skips THEN
    IF EXISTS (SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
      WHERE datname = current_database() AND relation = '${s}.skipped'::regclass AND mode = 'RowExclusiveLock')
    THEN skips := NULL; END IF;
  END IF;
  RETURN (
    WITH unseen AS NOT MATERIALIZED (
      SELECT relation, keys FROM ${s}.changes
      WHERE xid >= pg_snapshot_xmax(since) OR xid = ANY (ARRAY(SELECT pg_snapshot_xip(since)))),
    sizes AS (SELECT relation, sum(octet_length(keys)) AS bytes FROM unseen WHERE relation = ANY (relations) GROUP BY 1)
    SELECT jsonb_build_object('snapshot', pg_current_snapshot()::text, 'epoch', epoch, 'skips', skips,
      'isComplete', pg_snapshot_xmin(since) >= horizon,
      'keys', (SELECT coalesce(jsonb_object_agg(relation, CASE WHEN bytes > ${MOST_BYTES_A_TABLE} THEN '${ALL_ROWS}'
        ELSE (SELECT string_agg(keys, ' ') FROM unseen WHERE unseen.relation = sizes.relation) END), '{}') FROM sizes))
    FROM ${s}.state WHERE is_only);
END $$;

-- Lets the triggers go on recording, and deletes what is over a minute old. Other apps' followers may need the rest.
CREATE FUNCTION ${s}.tidy() RETURNS void LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} ${BY_INDEX} AS $$
BEGIN
  PERFORM setval('${s}.unread', 1) FROM ${s}.unread WHERE last_value > ${MOST_UNREAD_STATEMENTS / 10};
  IF NOT pg_try_advisory_xact_lock(hashtext('${s} tidy')) THEN RETURN; END IF;
  -- A dump that was restored on another server brings transaction ids that are yet to come there.
  UPDATE ${s}.state SET epoch = DEFAULT, horizon = DEFAULT, next_horizon = DEFAULT
  WHERE is_only AND next_horizon > pg_snapshot_xmax(pg_current_snapshot());
  UPDATE ${s}.state SET horizon = next_horizon, next_horizon = pg_snapshot_xmin(pg_current_snapshot()), moved_at = now()
  WHERE is_only AND moved_at < now() - interval '1 minute';
  DELETE FROM ${s}.changes WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM ${s}.changes WHERE xid < (SELECT horizon FROM ${s}.state WHERE is_only)
    UNION ALL SELECT ctid FROM ${s}.changes WHERE xid >= pg_snapshot_xmax(pg_current_snapshot())
    LIMIT ${MOST_DELETES_AT_ONCE}));
END $$;

-- To follow, a role needs USAGE on the schema and nothing else.
GRANT EXECUTE ON FUNCTION ${s}.inspect, ${s}.poll, ${s}.tidy, ${s}.repair TO PUBLIC;`

const shared = (s: string) => [storage, catalog, triggers, following].map((part) => part(s)).join('\n')

const isInstalled = (
  schema: string,
) => `EXISTS (SELECT FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
  WHERE nspname = '${schema}' AND proname = 'unfollow')`

const call = (name: string, { path, columns }: Declaration, schema: string) =>
  `SELECT ${quoteName(schema)}.${name}(${quoteText(quotePath(path))}, ${quoteTexts(columns)});`

export const grant = (schema: string, role: string) =>
  `GRANT USAGE ON SCHEMA ${quoteName(schema)} TO ${quoteName(role)};`

/** Each statement is whole in itself, and may be run again. */
export function migration(schema: string, declarations: readonly Declaration[]): string[] {
  const base = `DO $migration$ BEGIN
${ONE_AT_A_TIME}
IF ${isInstalled(schema)} THEN RETURN; END IF;
IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN
  CREATE SCHEMA ${quoteName(schema)};
  REVOKE ALL ON SCHEMA ${quoteName(schema)} FROM PUBLIC;
ELSIF has_schema_privilege('public', '${schema}', 'USAGE') THEN
  RAISE USING ERRCODE = '${REFUSAL}',
    MESSAGE = 'every role may use the schema ${schema}, and would see the followed values, so name another';
END IF;
${shared(quoteName(schema))}
END $migration$;`
  return [base, ...declarations.map((each) => call('follow', each, schema))]
}

/** It drops by name, and so spares whatever else has been put in the schema. */
export function undoing(schema: string, declarations: readonly Declaration[]): string[] {
  const s = quoteName(schema)
  const functions = [...shared(s).matchAll(/^CREATE FUNCTION ([^(]+)/gm)].map(([, name]) => name)
  const base = `DO $migration$ DECLARE recorder regproc; BEGIN
  ${ONE_AT_A_TIME}
  FOR recorder IN SELECT oid FROM pg_proc WHERE pronamespace = '${s}'::regnamespace AND proname ~ '^record_[0-9a-f]{32}$' LOOP
    -- The rest stays for as long as any table is followed.
    IF EXISTS (SELECT FROM pg_trigger WHERE tgfoid = recorder) THEN RETURN; END IF;
    EXECUTE format('DROP FUNCTION %s', recorder);
  END LOOP;
  DROP FUNCTION ${functions.join(', ')};
  DROP TABLE ${s}.changes, ${s}.state;
  DROP SEQUENCE ${s}.unread, ${s}.skipped;
  BEGIN DROP SCHEMA ${s}; EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN NULL; END;
END $migration$;`
  return [...declarations.map((each) => call('unfollow', each, schema)), base]
}
