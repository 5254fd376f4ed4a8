-- What `apcp db grant` gives an agency's role. Views read their tables with their owner's rights, so the role
-- needs none on any table, and subscribers' addresses are in no view.
GRANT CONNECT ON DATABASE {database} TO {role};
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT ON {views} TO {role};
ALTER ROLE {role} LOGIN CONNECTION LIMIT 10;
ALTER ROLE {role} IN DATABASE {database} SET search_path = {schema};
ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = on;
ALTER ROLE {role} IN DATABASE {database} SET statement_timeout = {timeout};
-- Compiling a query over many stations takes far longer than running it.
ALTER ROLE {role} IN DATABASE {database} SET jit = off;
-- A transaction left open would hold up upgrades and vacuuming.
ALTER ROLE {role} IN DATABASE {database} SET idle_in_transaction_session_timeout = '10min';
