package survivor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// processes returns what can be read of each process. Other users' show no environment.
func processes() map[int]process {
	all := map[int]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line starts "PID (NAME) STATE PARENT GROUP", and the name may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		head, rest, _ := strings.CutLast(string(stat), ") ")
		var p process
		var state string
		if _, err := fmt.Sscan(rest, &state, &p.parent, &p.group); err != nil {
			continue
		}
		_, p.name, _ = strings.Cut(head, "(")
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		p.env = strings.Split(string(env), "\x00")
		all[pid] = p
	}
	return all
}
