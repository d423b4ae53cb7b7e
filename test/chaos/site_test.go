//go:build unix

package chaos

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

const (
	size     = 3 // of the gateway and of the NATS cluster
	operator = "operator"
)

var (
	principals = []string{"billing", "ci", "support"}
	// The first server runs once for each principal, on one replica. The second runs on each.
	servers = []string{"homed", "shared"}
)

func tokenOf(principal string) string { return "chaos-test-token-of-" + principal }

// site is the system under test.
type site struct {
	*rig.World
	replicas, nodes []*member
	sessions        map[string]http.Header // by principal

	logs   string       // the folder
	caused atomic.Int64 // faults
}

// member is a replica or a NATS node.
type member struct {
	name    string
	address string
	argv    []string
	links   []*link // all that join it to the NATS nodes
	process *rig.Process
}

func (m *member) url() string { return "http://" + m.address + "/mcp" }

func newSite(w *rig.World, binary string) *site {
	s := &site{World: w, logs: w.ArtifactDir()}
	s.planNodes()
	s.planReplicas(binary, s.configure())
	for _, m := range append(s.nodes, s.replicas...) {
		s.start(m)
	}
	s.awaitReady()
	return s
}

func (s *site) configure() string {
	team := rig.Object{operator: rig.Object{"token": tokenOf(operator), "allow": []string{"*"}, "admin": true}}
	for _, name := range principals {
		team[name] = rig.Object{"token": tokenOf(name), "allow": []string{"*"}}
	}
	repeatable := rig.Object{"idempotent": []string{"lookup"}}
	return s.Configure(rig.Object{
		"principals": team, "taskAfter": "100ms", "drainTimeout": "500ms",
		"mcpServers": rig.Object{
			"homed":   s.Server(testserver.Script{}, repeatable),
			"shared":  s.Server(testserver.Script{Era: testserver.BothEras}, repeatable, rig.Object{"share": "all"}),
			"guarded": s.Server(testserver.Script{}, rig.Object{"approve": []string{"*"}, "share": "all"}, repeatable),
		},
	})
}

// planNodes routes every pair of nodes through links. What a node advertises is
// an address of ours that nothing listens on, so that gossip finds no way round them.
func (s *site) planNodes() {
	var routeAddresses []string
	for i := range size {
		s.nodes = append(s.nodes, &member{name: fmt.Sprint("nats", i), address: rig.FreeAddress()})
		routeAddresses = append(routeAddresses, rig.FreeAddress())
	}
	for i, node := range s.nodes {
		var routes []string
		for j, peer := range s.nodes {
			if i != j {
				l := newLink(s.World, routeAddresses[j])
				node.links, peer.links = append(node.links, l), append(peer.links, l)
				routes = append(routes, "nats://"+l.address)
			}
		}
		config := s.Write(node.name+".conf", rig.Object{
			"server_name": node.name, "listen": node.address,
			"jetstream": rig.Object{"store_dir": s.Path(node.name), "max_file_store": 1 << 34},
			"cluster": rig.Object{
				"name": "chaos", "listen": routeAddresses[i], "routes": routes,
				"advertise": rig.FreeAddress(), "no_advertise": true,
			},
		})
		node.argv = []string{testserver.Tool(s.T, "nats-server"), "--config", config}
	}
}

func (s *site) planReplicas(binary, config string) {
	for i := range size {
		replica := &member{name: fmt.Sprint("replica", i), address: rig.FreeAddress()}
		var urls []string
		for _, node := range s.nodes {
			l := newLink(s.World, node.address)
			replica.links, urls = append(replica.links, l), append(urls, "nats://"+l.address)
		}
		replica.argv = []string{binary, "serve", "--listen", replica.address, "--config", config, "--nats", strings.Join(urls, ",")}
		s.replicas = append(s.replicas, replica)
	}
}

func (s *site) start(m *member) {
	log, err := os.OpenFile(s.logOf(m), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	s.Must(err)
	defer log.Close()
	cmd := s.Program(m.argv...)
	cmd.Env = append(cmd.Env, "HOLDFAST_STATE_DIR="+s.Path(m.name))
	cmd.Stdout, cmd.Stderr = log, log
	m.process = s.Background(cmd)
}

func (s *site) logOf(m *member) string { return filepath.Join(s.logs, m.name+".log") }

func (s *site) awaitReady() {
	for _, m := range s.replicas {
		gateway := rig.Gateway{Base: "http://" + m.address}
		s.Eventually(m.name+" is ready", func() bool { return gateway.Status("/readyz") == http.StatusOK })
	}
}

// openSessions gives each principal the one session that it keeps through every fault.
func (s *site) openSessions() {
	s.sessions = map[string]http.Header{}
	for i, name := range principals {
		c := s.Connect(s.replicas[i].url(), rig.Bearer(tokenOf(name)))
		c.Tools()
		s.sessions[name] = c.Header
	}
}

// client returns a client of one replica, which is in the principal's session unless era makes it stateless.
func (s *site) client(replica int, principal string, era rig.Option) *rig.Client {
	c := s.NewClient(s.replicas[replica].url(), rig.Bearer(tokenOf(principal)), era)
	if c.Version != rig.StatelessRevision {
		c.Header = s.sessions[principal].Clone()
	}
	return c
}

func (s *site) clock() string { return time.Now().Format("15:04:05.000") }

func (s *site) note(format string, args ...any) {
	s.Helper()
	s.Logf(s.clock()+" "+format, args...)
}
