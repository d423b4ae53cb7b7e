package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Status describes one connection, or a server that has none. It holds no secret.
type Status struct {
	// ID tells connections of one name apart. It is zero for a server that has none.
	ID    uint64 `json:"id,omitzero"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Owner is the name of the view that defines the server.
	Owner     string `json:"owner,omitzero"`
	Principal string `json:"principal,omitzero"`
	Share     string `json:"share"`
	// Transport is "stdio", "http", "sse", or "stream" for [Server.Dial].
	Transport string `json:"transport"`
	Dir       string `json:"dir,omitzero"`
	PID       int    `json:"pid,omitzero"`
	// Era and Revision are what the server speaks, and Tools is how many it has, once known.
	Era      string `json:"era,omitzero"`
	Revision string `json:"revision,omitzero"`
	Tools    int    `json:"tools"`
	// Since is when State began.
	Since time.Time `json:"since,omitzero"`
	// NextAttempt is when the ladder tries again.
	NextAttempt time.Time `json:"nextAttempt,omitzero"`

	Clients  int `json:"clients"` // views that refer to it
	Calls    int `json:"calls"`   // in flight
	Restarts int `json:"restarts"`

	LastFailure *Event  `json:"lastFailure,omitzero"`
	History     []Event `json:"history,omitzero"` // the latest events, oldest first
	// Skips counts the attempts that a guard stopped.
	Skips map[Reason]int `json:"skips,omitzero"`
	// Dropped is that of its [Catalog].
	Dropped []string `json:"dropped,omitzero"`
	// DifferingEnv names the variables that keep it apart from another connection of its name.
	DifferingEnv []string `json:"differingEnv,omitzero"`
}

// Status describes every connection, and every server that has none, sorted by name.
func (p *Pool) Status() []Status {
	var rows []statusRow
	p.mu.Lock()
	shown := map[digest]bool{}
	for _, c := range p.connections {
		// Views refer to many connections that they only list from the cache.
		if len(c.history) > 0 || c.wanted {
			rows, shown[c.recipe.exact] = append(rows, c.status()), true
		}
	}
	for v := range p.owners {
		for _, e := range v.entries {
			if !shown[e.recipe.exact] {
				rows, shown[e.recipe.exact] = append(rows, e.status()), true
			}
		}
	}
	p.mu.Unlock()
	return finishStatus(rows)
}

// Status describes each of the view's servers, by the connection that the view uses, sorted by name.
func (v *View) Status() []Status {
	var rows []statusRow
	v.pool.mu.Lock()
	for _, s := range v.servers() {
		e := v.lookup(s.Name)
		row := e.status()
		if l := v.links[s.Name]; l != nil && e.obstacle() == "" {
			row = l.connection.status()
			row.Owner = e.owner.options.Name
		}
		rows = append(rows, row)
	}
	v.pool.mu.Unlock()
	return finishStatus(rows)
}

type statusRow struct {
	Status
	server *Server
}

func newStatusRow(s *Server, catalog *Catalog, last *failure) statusRow {
	row := statusRow{Status{Name: s.Name, Share: s.Share.String(), Transport: s.transport(), Dir: s.Dir}, s}
	if catalog != nil {
		row.Era, row.Revision = catalog.Server.Era.String(), catalog.Server.Version
		row.Tools, row.Dropped = len(catalog.Tools), slices.Clone(catalog.Dropped)
	}
	if last != nil {
		row.LastFailure = new(last.event)
	}
	return row
}

func (e *entry) status() statusRow {
	row := newStatusRow(e.server, e.ruled, e.failure)
	why := e.obstacle()
	row.State, row.Owner = stateAfter(why), e.owner.options.Name
	if why == ReasonBroken {
		row.LastFailure = &Event{Server: row.Name, State: row.State, Reason: why, Error: e.refusal().Error()}
	}
	for _, l := range e.links {
		row.Clients += len(l.views)
	}
	return row
}

func (c *connection) status() statusRow {
	row := newStatusRow(c.server, c.catalog, c.failure)
	row.ID, row.State, row.Since, row.NextAttempt = c.id, c.state, c.since, c.ladder.due
	row.Owner, row.Principal, row.Restarts = c.owner, c.key.principal, c.restarts
	row.History, row.Skips = slices.Clone(c.history), maps.Clone(c.skips)
	for l := range c.links {
		row.Clients += len(l.views)
		if l.entry.obstacle() == ReasonBroken {
			row.LastFailure = l.entry.status().LastFailure
		}
	}
	if in := c.live; in != nil {
		row.PID, row.Calls, row.Era, row.Revision = in.pid, len(in.calls), in.info.Era.String(), in.info.Version
	}
	return row
}

// finishStatus does the part of the work that needs no lock.
func finishStatus(rows []statusRow) []Status {
	slices.SortFunc(rows, func(a, b statusRow) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Owner, b.Owner))
	})
	namesakes := map[string]map[*Server]struct{}{}
	for _, row := range rows {
		if row.ID != 0 {
			addMember(&namesakes, row.Name, row.server)
		}
	}
	statuses := make([]Status, len(rows))
	var differing []string
	for i, row := range rows {
		if i == 0 || row.Name != rows[i-1].Name {
			differing = differingEnv(namesakes[row.Name])
		}
		statuses[i] = row.Status
		statuses[i].DifferingEnv = differing
	}
	return statuses
}

// differingEnv names the variables that do not have one value in all the servers.
func differingEnv(servers map[*Server]struct{}) []string {
	if len(servers) < 2 {
		return nil
	}
	counts := map[[2]string]int{}
	for s := range servers {
		for name, value := range variablesOf(s.Env) {
			counts[[2]string{name, value}]++
		}
	}
	var names []string
	for variable, count := range counts {
		if count < len(servers) {
			names = append(names, variable[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
