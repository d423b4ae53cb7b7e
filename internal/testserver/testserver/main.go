// Testserver is the process behind package testserver, which documents it.
package main

import (
	"encoding/json/v2"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// forever outlasts any test, yet lets a process that was leaked end by itself.
const forever = 5 * time.Minute

var (
	ledgerPath = flag.String("ledger", "", "append starts and effects to this `file`")
	scriptText = flag.String("script", testserver.Script{}.Argument(), "how to behave")
	address    = flag.String("listen", "", "serve HTTP on this `address`, not stdio")
	isChild    = flag.Bool("child", false, "be the child of a stubborn server")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	script, err := testserver.ParseScript(*scriptText)
	check(err)
	if script.Stubborn || *isChild {
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	}
	if *isChild {
		record(testserver.Child, "")
		time.Sleep(forever)
		return
	}
	record(testserver.Start, "")
	if _, err := os.Stat(script.FailWhile); err == nil {
		log.Fatal(testserver.StartFailure)
	}
	if script.Stubborn {
		check(exec.Command(os.Args[0], "-child", "-ledger", *ledgerPath).Start())
	}
	time.Sleep(script.StartDelay)
	if *address != "" {
		check(serveHTTP(newServer(script), *address))
	}
	serveStdio(newServer(script))
	if script.Stubborn {
		time.Sleep(forever)
	}
}

// record appends an entry in one write, so that those of several processes do not mix.
func record(kind testserver.Kind, key string) {
	if *ledgerPath == "" {
		return
	}
	f, err := os.OpenFile(*ledgerPath, os.O_APPEND|os.O_WRONLY, 0)
	check(err)
	defer f.Close()
	line, err := json.Marshal(testserver.Entry{Kind: kind, Key: key, PID: os.Getpid()})
	check(err)
	_, err = f.Write(append(line, '\n'))
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
