package calls

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// format is the version of everything that this package stores.
const format = 1

// record is one write to a call's log: a line of JSON, and then a line for
// each entry's message, which is thus stored as it came.
type record struct {
	Format  int     `json:"format"`
	Spec    *Spec   `json:"spec,omitzero"` // in the first record, and again before that expires
	Summary summary `json:"summary"`
	Entries []Entry `json:"entries,omitzero"`
}

// summary is the whole standing of a call. Every record has one, so that
// polling a call or taking it over reads its last record and not its history.
// It is copied freely, so its maps are replaced and never changed.
type summary struct {
	State
	Principal string `json:"principal"`
	// Owner is the replica that runs the call, or "" if that one has stepped down.
	Owner string `json:"owner,omitzero"`
	// Tenure names one spell of ownership, so that an owner can tell its own
	// write, whose acknowledgement was lost, from a rival's.
	Tenure string `json:"tenure"`
	// Version counts changes, of which not all add an entry.
	Version uint64 `json:"version"`
	// Stated is when a record last had the spec.
	Stated time.Time `json:"stated"`

	Attempts   int            `json:"attempts,omitzero"` // that may have reached a server
	Progress   *float64       `json:"progress,omitzero"` // the high-water mark
	ServerTask string         `json:"serverTask,omitzero"`
	Hold       *hold          `json:"hold,omitzero"`
	Decision   string         `json:"decision,omitzero"` // the command that decided the latest ticket
	Outcome    client.Outcome `json:"outcome,omitzero"`
}

// hold is what goes with a ticket.
type hold struct {
	Expires    time.Time   `json:"expires"`
	Suspension *Suspension `json:"suspension,omitzero"`
}

// verbatim keeps other people's JSON as they wrote it.
var verbatim = json.JoinOptions(
	jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (r *record) encode() ([]byte, error) {
	r.Format = format
	data, err := json.Marshal(r, verbatim)
	if err != nil {
		return nil, fmt.Errorf("encoding the call: %w", err)
	}
	for _, entry := range r.Entries {
		if entry.hasMessage() {
			data = entry.Message.Append(append(data, '\n'))
		}
	}
	return data, nil
}

func decodeRecord(data []byte) (*record, error) {
	line, rest, _ := bytes.Cut(data, []byte{'\n'})
	r, err := decode[record](line)
	if err != nil {
		return nil, err
	}
	for i := range r.Entries {
		entry := &r.Entries[i]
		entry.Stored = true
		if entry.hasMessage() {
			line, rest, _ = bytes.Cut(rest, []byte{'\n'})
			if entry.Message, err = wire.ParseFromServer(line); err != nil {
				return nil, fmt.Errorf("reading a stored message: %w", err)
			}
		}
		if entry.ends() {
			r.Summary.Reply = entry.Message
		}
	}
	return r, nil
}

// versioned is a stored value that knows the format it was written in.
type versioned interface{ version() int }

func (r record) version() int { return r.Format }

func decode[T versioned](data []byte) (*T, error) {
	value := new(T)
	err := wire.Unmarshal(data, value)
	switch found := (*value).version(); { // the format comes first, so it is read even if the rest cannot be
	case found > format:
		return nil, fmt.Errorf("a stored call has format %d, and this holdfast reads up to %d: upgrade it", found, format)
	case err != nil:
		return nil, fmt.Errorf("reading a stored call: %w", err)
	}
	return value, nil
}
