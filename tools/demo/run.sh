#!/bin/sh
# Profiles the distribution's sqlite3, which is stripped and has no frame pointers.
#
# usage: tools/demo/run.sh BUILD
set -eu

build=$1
synthtrace=$build/synthtrace
out=$build/demo
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

rm -rf "$out"
mkdir -p "$out"
# Under sudo, synthtrace writes as the caller.
[ -z "${SUDO_UID-}" ] || chown "$SUDO_UID" "$out"
cat >"$out/job.sql" <<END
create table orders as with recursive n(id) as (select 1 union all select id + 1 from n limit 500000)
	select id, hex(randomblob(3)) as customer, abs(random() % 1000) as amount from n;
create index by_customer on orders(customer);
select count(*) || ' pairs' from orders a join orders b using (customer) where a.amount > b.amount;
END

show $sudo "$synthtrace" --buildid-dir "$out/binaries" -o "$out/perf.data" \
	-- sqlite3 :memory: ".read $out/job.sql" || {
	show $sudo "$synthtrace" check
	exit 1
}
show "$synthtrace" report -i "$out/perf.data" --buildid-dir "$out/binaries" --top 10
show "$synthtrace" report -i "$out/perf.data" --buildid-dir "$out/binaries" -o "$out/profile.html"
printf '\nOpen %s in a browser to explore the profile.\n' "$out/profile.html"
