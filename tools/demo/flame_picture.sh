#!/bin/sh
# Saves pictures of the page and the flame graph: the distribution's redis-server under redis-benchmark.
# It needs root, and traces only the server that it starts.
#
# usage: tools/demo/flame_picture.sh PROGRAM FOLDER
set -eu

synthtrace=$(realpath "$1")
output=$(realpath "$2")
work=$(mktemp -d)
cd "$work"

redis-server --port 0 --unixsocket socket --save '' >log &
server=$!
trap 'kill $server; rm -rf "$work"' EXIT
until redis-cli -s socket ping >/dev/null 2>&1; do
	kill -0 $server
	sleep 0.1
done

"$synthtrace" -p $server --buildid-dir binaries -o perf.data -- \
	redis-benchmark -s socket -t set,get,zadd -r 100000 -n 400000 -P 8 -q >/dev/null
"$synthtrace" report --buildid-dir binaries --no-inline --title 'redis-server' -o flame.svg
"$synthtrace" report --buildid-dir binaries --title 'redis-server' -o page.html
chromium --headless --no-sandbox --disable-gpu --user-data-dir=chromium --hide-scrollbars \
	--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1360,860 --force-device-scale-factor=1.5 \
	--virtual-time-budget=20000 --screenshot=page.png "file://$work/page.html#select=dictFind" 2>/dev/null
install -m 644 flame.svg page.png "$output"
