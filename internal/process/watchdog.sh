# Reads "+ GROUP" and "- GROUP" until its parent is gone, then ends the groups that are left.
trap '' HUP INT QUIT TERM TSTP PIPE

groups=' '
while read -r change group; do
	case $change$groups in
	+*) groups="$groups$group " ;;
	-*" $group "*) groups="${groups%% "$group" *} ${groups#* "$group" }" ;;
	esac
done

# A group that has ended is forgotten, so that its id is not signalled once it is another's.
signal() {
	left=
	for group in $groups; do
		kill "-$1" "-$group" && left="$left $group"
	done
	groups=$left
	[ -n "$groups" ] || exit 0
}

grace() {
	for _ in 1 2 3 4 5; do
		signal 0
		sleep 0.25
	done
}

grace # the parent's death has closed each server's stdin
signal TERM
grace
signal KILL
