package client

// Era is one of the two families of MCP revisions. The zero Era is unknown.
type Era uint8

const (
	// SessionEra is the revisions up to 2025-11-25, which open with initialize.
	SessionEra Era = iota + 1
	// StatelessEra is 2026-07-28, where each request carries its own version and capabilities.
	StatelessEra
)

func (e Era) String() string {
	switch e {
	case SessionEra:
		return "session"
	case StatelessEra:
		return "stateless"
	}
	return "unknown"
}

// ServerInfo is what a server said about itself when the connection opened.
type ServerInfo struct {
	Era          Era    `json:"era"`
	Version      string `json:"version"`               // the protocol revision in use
	Capabilities Raw    `json:"capabilities,omitzero"` // as the server wrote them
	Info         Raw    `json:"info,omitzero"`         // the server's name and version
	Instructions string `json:"instructions,omitzero"`
}

func (s ServerInfo) offersTasks() bool { return s.Era == StatelessEra && hasTasks(s.Capabilities) }
