package daemon

import (
	"os"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/logins"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

const loginTopic = "logins"

// openLogins needs the gateway's store, and must come before any server is applied.
func (d *daemon) openLogins() {
	shared := d.gateway.Store()
	if !shared.Clustered() {
		// A folder of the user's choosing may be a volume that moves between
		// machines, so it must not depend on this one's keyring.
		useKeyring := os.Getenv("HOLDFAST_STATE_DIR") == ""
		d.logins = logins.New(logins.InDir(d.Dir.Path("logins"), useKeyring))
		return
	}
	d.logins = logins.New(logins.InStore(shared))
	shared.Listen(loginTopic, func(data []byte) { // until the store closes
		var news loginNews
		if wire.Unmarshal(data, &news) == nil && news.Replica != shared.Replica() {
			d.reconnect(news.Change)
		}
	})
}

// loginNews only hurries the other replicas. One that misses it finds the
// change in the store at its next call.
type loginNews struct {
	Replica string        `json:"replica"`
	Change  logins.Change `json:"change"`
}

func (d *daemon) credentials(principal string, server pool.Server) client.Credentials {
	return d.logins.Credentials(principal, server)
}

// Logins implements [api.Daemon].
func (d *daemon) Logins() *logins.Book { return d.logins }

// LoginChanged implements [api.Daemon].
func (d *daemon) LoginChanged(change logins.Change) {
	d.reconnect(change)
	shared := d.gateway.Store()
	shared.Broadcast(loginTopic, wire.Marshal(loginNews{shared.Replica(), change}))
}

func (d *daemon) reconnect(change logins.Change) {
	if change.LoggedIn {
		d.gateway.Pool().LoggedIn(change.Principal, change.Server)
	} else {
		d.gateway.Pool().LoggedOut(change.Principal, change.Server)
	}
}
