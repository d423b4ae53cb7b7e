package survivor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// variable marks a server's processes. Whatever they start inherits it, wherever that goes.
const variable = "HOLDFAST_SERVER"

// A Survivor is something that a server started and holdfast cannot end.
type Survivor struct {
	Server string `json:"server"`
	What   string `json:"what"`
	Fix    string `json:"fix"` // the command that ends it
}

// Mark returns the variable to add to the environment of one of owner's servers.
func Mark(owner, server string) string {
	return variable + "=" + owner + ":" + server
}

type process struct {
	parent, group int
	name          string
	env           []string
}

// Processes returns those that bear owner's mark and belong to no server that this program runs.
func Processes(owner string) []Survivor {
	var survivors []Survivor
	all := processes()
	for pid, p := range all {
		server, marked := p.server(owner)
		// A survivor's own children are not worth a line each.
		if _, inherited := all[p.parent].server(owner); !marked || inherited || pid == os.Getpid() {
			continue
		}
		if p.parent != os.Getpid() && all[p.group].parent != os.Getpid() {
			survivors = append(survivors, Survivor{server, fmt.Sprintf("process %d (%s)", pid, p.name), "kill " + strconv.Itoa(pid)})
		}
	}
	return survivors
}

func (p process) server(owner string) (string, bool) {
	for _, entry := range p.env {
		if server, ok := strings.CutPrefix(entry, Mark(owner, "")); ok {
			return server, true
		}
	}
	return "", false
}
