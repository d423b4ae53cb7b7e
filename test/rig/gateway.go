package rig

import (
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// Ports come in turn from below the range that the system hands out, so that a free one stays free.
const firstPort, ports = 15000, 15000

var (
	portOffset = rand.IntN(ports) // keeps two test runs on one machine apart
	portsTaken atomic.Int64
)

// FreeAddress returns a loopback address that nothing listens on, and that no other test is given.
func FreeAddress() string {
	for {
		port := firstPort + (portOffset+int(portsTaken.Add(1)))%ports
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			l.Close()
			return l.Addr().String()
		}
	}
}

// Listening reports whether an address accepts connections.
func Listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Process is a command that runs in the background. It is killed when the test ends.
type Process struct {
	Cmd *exec.Cmd

	world  *World
	exited chan struct{}
}

// Background starts a command. Whatever output it has no place for goes to [World.Output].
func (w *World) Background(cmd *exec.Cmd) *Process {
	w.Helper()
	if cmd.Stdout == nil {
		cmd.Stdout = w.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = w.output
	}
	w.Must(cmd.Start())
	p := &Process{Cmd: cmd, world: w, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Process.Wait reports the status
		close(p.exited)
	}()
	w.Cleanup(p.Kill)
	return p
}

// Kill is kill -9 of that one process. It returns once the process is dead.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have exited by itself
	<-p.exited
}

// Signal sends a signal.
func (p *Process) Signal(s os.Signal) {
	p.world.Helper()
	p.world.Must(p.Cmd.Process.Signal(s))
}

// Wait waits for the process to exit by itself, and returns its exit code.
func (p *Process) Wait() int {
	p.world.Helper()
	select {
	case <-p.exited:
	case <-time.After(testserver.Patience):
		p.world.Fatalf("%s did not exit", p.Cmd.Path)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Gateway is a running holdfast serve.
type Gateway struct {
	*Process
	Address string // host and port
	Base    string // http://Address
	URL     string // Base/mcp
}

// Start starts a holdfast serve that was told to listen on the address, and waits until it is ready.
func (w *World) Start(cmd *exec.Cmd, address string) *Gateway {
	w.Helper()
	g := &Gateway{Process: w.Background(cmd), Address: address, Base: "http://" + address, URL: "http://" + address + "/mcp"}
	w.Eventually("holdfast is ready", func() bool {
		select {
		case <-g.exited:
			w.Fatalf("holdfast ended with %v", cmd.ProcessState)
		default:
		}
		return g.Status("/readyz") == http.StatusOK
	})
	return g
}

// Serve runs holdfast serve on a free port, with more arguments.
func (w *World) Serve(args ...string) *Gateway {
	w.Helper()
	address := FreeAddress()
	return w.Start(w.Holdfast(append([]string{"serve", "--listen", address}, args...)...), address)
}

// Front serves one test server, without logins or a config file. Its names are untouched.
func (w *World) Front(script testserver.Script) *Gateway {
	w.Helper()
	return w.Serve(append([]string{"--no-auth", "--"}, w.Command(script)...)...)
}

// Open serves a config, without logins.
func (w *World) Open(config Object) *Gateway {
	w.Helper()
	w.Configure(config)
	return w.Serve("--no-auth")
}

// OpenOne serves a config whose one server, "s", is the entry. The gateway's URL is that server's own endpoint.
func (w *World) OpenOne(entry Object) *Gateway {
	w.Helper()
	g := w.Open(Object{"mcpServers": Object{"s": entry}})
	g.URL += "/s"
	return g
}

// Crash kills the gateway and starts it again as it was.
func (g *Gateway) Crash() {
	g.world.Helper()
	g.Kill()
	cmd := g.world.Program(g.Cmd.Args...)
	cmd.Env = g.Cmd.Env
	g.Process = g.world.Start(cmd, g.Address).Process
}

// Status is the status of a GET of the path, or 0 if there is no answer.
func (g *Gateway) Status(path string) int {
	response, err := httpClient.Get(g.Base + path)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}
