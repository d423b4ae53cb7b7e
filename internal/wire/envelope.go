package wire

import "bytes"

// What a replica that forwards requests adds to MCP.
const (
	// DescribeServer asks for what the server said in its handshake.
	DescribeServer = "holdfast/describe"
	// MetaOwner names the client for which a request is made.
	MetaOwner = "holdfast/owner"
)

// An Envelope is what a replica knows about a server's message, for the replica
// that forwarded the call. It goes before the message on its line, with a tab
// between, so that it cannot be mistaken for anything that the server wrote.
type Envelope struct {
	// Call is the id of the request that the message belongs to, or 0 for none.
	Call int64 `json:"call,omitzero"`
	// Lost stands in for the message if that request will get no answer.
	Lost *Loss `json:"lost,omitzero"`
	// Farewell stands in for the message on the last line of a replica that stops.
	Farewell *Farewell `json:"farewell,omitzero"`
}

// A Farewell says that of the requests with no end yet, only these were begun.
type Farewell struct {
	Begun []int64 `json:"begun"`
}

// A Loss is the end of a forwarded request that has no answer.
type Loss struct {
	MayHaveRun bool   `json:"mayHaveRun"`
	Cause      string `json:"cause"`
}

// AppendLine appends the line that holds e and m, which may be nil.
func (e Envelope) AppendLine(dst []byte, m *Message) []byte {
	dst = append(append(dst, Marshal(e)...), '\t')
	if m == nil {
		return append(dst, '\n')
	}
	return AppendLine(dst, m)
}

// OpenEnvelope is the reverse of [Envelope.AppendLine].
func OpenEnvelope(line []byte) (e Envelope, m *Message, err error) {
	head, rest, _ := bytes.Cut(line, []byte("\t"))
	if err = Unmarshal(head, &e); err != nil || len(rest) == 0 {
		return e, nil, err
	}
	m, err = ParseFromServer(rest)
	return e, m, err
}
