#!/bin/sh
# The first process of a guest. Disks: vda the root, vdb the modules, vdc a tar of the files that
# the host gives, vdd room for a tar of /out.

if [ "$1" != rooted ]; then
	/bin/busybox --install -s /bin
	for module in /boot-modules/*.ko; do
		insmod "$module"
	done
	mkdir -p /dev /new
	mount -t devtmpfs dev /dev
	while [ ! -b /dev/vdd ]; do
		sleep 0.1
	done
	mount -t ext4 /dev/vda /new
	mount -t ext4 -o ro /dev/vdb /new/usr/lib/modules
	mount --move /dev /new/dev
	cp /init /job /new/run
	exec switch_root /new /bin/sh /run/init rooted
fi

export PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root
mkdir /dev/pts /dev/shm
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t securityfs security /sys/kernel/security
mount -t cgroup2 cgroup /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
tar -xf /dev/vdc -C / --no-same-owner
# As systemd sets it. Linux 5.10 charges BPF to this limit, and itself gives only 64 KiB.
prlimit --pid $$ --memlock=268435456
# An emulated sample is slow, and the kernel would lower its limit on their rate in answer.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
chmod 1777 /tmp /var/tmp /out

echo "starting the job"
# Through a file, since a pipe would stay open for as long as anything that the job left behind.
: >/run/log
setsid -w sh /run/job </dev/null >>/run/log 2>&1 &
job=$!
tail -f -s 0.2 -n +1 --pid=$job /run/log >"$(echo /dev/vport*p1)" &
wait $job
echo $? >/out/.status
wait $!

tar -cf /dev/vdd -C /out .
sync /dev/vdd
busybox poweroff -nf
