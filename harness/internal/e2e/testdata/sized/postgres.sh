#!/bin/sh
# Starts PostgreSQL with pgbench's tables, and opens its port only once they are there.
set -e
bin=$(echo /usr/lib/postgresql/*/bin)
"$bin/initdb" --no-sync --auth=trust /var/tmp/data >/dev/null
"$bin/pg_ctl" -D /var/tmp/data -o "-k /tmp -c listen_addresses= -c fsync=off" -w start >/dev/null
"$bin/pgbench" -h /tmp -i -q -s 5 postgres
"$bin/pg_ctl" -D /var/tmp/data -w stop >/dev/null
exec "$bin/postgres" -D /var/tmp/data -k /tmp -c fsync=off "$@"
