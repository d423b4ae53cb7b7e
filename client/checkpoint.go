package client

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// MaxCheckpointBytes limits an encoded [Checkpoint].
const MaxCheckpointBytes = 65_536

const (
	checkpointFormat  = "fastmcp/task-watch"
	checkpointVersion = 1

	maxWatchedTasks = 128
	maxTaskIDBytes  = 1024
)

// Why a checkpoint is refused. None of these errors quotes it.
var (
	ErrCheckpointTooLarge     = errors.New("the checkpoint is larger than 65,536 bytes")
	ErrCheckpointSyntax       = errors.New("the checkpoint is not a JSON object in valid UTF-8")
	ErrCheckpointDuplicate    = errors.New("the checkpoint has a member twice")
	ErrCheckpointTrailingData = errors.New("the checkpoint is followed by other data")
	ErrCheckpointMembers      = errors.New("the checkpoint has a missing, unknown or mistyped member")
	ErrCheckpointFormat       = errors.New("the checkpoint is not of the format " + checkpointFormat)
	ErrCheckpointVersion      = errors.New("the checkpoint's version is not 1")
	ErrCheckpointProtocol     = errors.New("the checkpoint's protocol version is not " + wire.Stateless)
	ErrCheckpointResource     = errors.New("the checkpoint's resource is not a canonical http or https URL without credentials or fragment")
	ErrCheckpointMismatch     = errors.New("the checkpoint belongs to another server")
)

// ErrTaskIDs refuses the selection of a [Watch] or a [Checkpoint].
var ErrTaskIDs = errors.New("want 1 to 128 distinct task ids, each of 1 to 1,024 bytes with no control character")

// A Checkpoint lets a [Watch] resume in another process. It names a server and
// its tasks, in FastMCP's format, and holds no credential or result. Printing
// one shows neither the URL nor the ids, either of which may grant access.
type Checkpoint struct {
	// A pointer, because fmt prints the unexported fields of a struct that holds
	// a Checkpoint without asking String.
	content *checkpointContent
}

type checkpointContent struct {
	Format          string   `json:"format"`
	Version         int      `json:"version"`
	ProtocolVersion string   `json:"protocolVersion"`
	Resource        string   `json:"resource"`
	TaskIDs         []string `json:"taskIds"`
}

// NewCheckpoint returns the checkpoint for tasks of the server at resource,
// which must be as [CanonicalURL] returns it.
func NewCheckpoint(resource string, taskIDs []string) (Checkpoint, error) {
	if len(resource) > MaxCheckpointBytes {
		return Checkpoint{}, ErrCheckpointTooLarge
	}
	if canonical, err := CanonicalURL(resource); err != nil || canonical != resource {
		return Checkpoint{}, ErrCheckpointResource
	}
	if err := checkTaskIDs(taskIDs); err != nil {
		return Checkpoint{}, err
	}
	return Checkpoint{&checkpointContent{checkpointFormat, checkpointVersion, wire.Stateless, resource, slices.Clone(taskIDs)}}, nil
}

// CanonicalURL returns a server's http or https URL as the WHATWG rules print
// it, less any user name, password and fragment.
func CanonicalURL(serverURL string) (string, error) {
	u, err := whatwg.Parse(serverURL)
	if err != nil || u.Scheme() != "http" && u.Scheme() != "https" {
		return "", ErrCheckpointResource
	}
	u.SetUsername("")
	u.SetPassword("")
	return u.Href(true), nil
}

func checkTaskIDs(ids []string) error {
	if len(ids) == 0 || len(ids) > maxWatchedTasks {
		return ErrTaskIDs
	}
	for i, id := range ids {
		if id == "" || len(id) > maxTaskIDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || slices.Contains(ids[:i], id) {
			return ErrTaskIDs
		}
	}
	return nil
}

// DecodeCheckpoint reads a checkpoint strictly, and repairs nothing.
func DecodeCheckpoint(data []byte) (Checkpoint, error) {
	members, err := checkpointMembers(data)
	if err != nil {
		return Checkpoint{}, err
	}
	has := func(name string, into any) bool {
		return members[name].Kind() != 'n' && json.Unmarshal(members[name], into) == nil
	}
	// Format and version come first, since another one may have other members.
	var c checkpointContent
	switch {
	case !has("format", &c.Format):
		return Checkpoint{}, ErrCheckpointMembers
	case c.Format != checkpointFormat:
		return Checkpoint{}, ErrCheckpointFormat
	case !has("version", &c.Version):
		return Checkpoint{}, ErrCheckpointMembers
	case c.Version != checkpointVersion:
		return Checkpoint{}, ErrCheckpointVersion
	case len(members) != 5 || !has("protocolVersion", &c.ProtocolVersion) || !has("resource", &c.Resource) || !has("taskIds", &c.TaskIDs):
		return Checkpoint{}, ErrCheckpointMembers
	case c.ProtocolVersion != wire.Stateless:
		return Checkpoint{}, ErrCheckpointProtocol
	}
	return NewCheckpoint(c.Resource, c.TaskIDs)
}

func checkpointMembers(data []byte) (map[string]Raw, error) {
	if len(data) > MaxCheckpointBytes {
		return nil, ErrCheckpointTooLarge
	}
	var members map[string]Raw
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	switch err := json.UnmarshalDecode(decoder, &members); {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, ErrCheckpointDuplicate
	case err != nil || members == nil:
		return nil, ErrCheckpointSyntax
	case len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n")) > 0:
		return nil, ErrCheckpointTrailingData
	}
	return members, nil
}

// Encode returns the checkpoint as JSON, or [ErrCheckpointTooLarge].
func (c Checkpoint) Encode() ([]byte, error) {
	if c.content == nil {
		return nil, ErrTaskIDs
	}
	data := wire.Marshal(c.content)
	if len(data) > MaxCheckpointBytes {
		return nil, ErrCheckpointTooLarge
	}
	return data, nil
}

// Resource returns the server's canonical URL.
func (c Checkpoint) Resource() string {
	if c.content == nil {
		return ""
	}
	return c.content.Resource
}

// TaskIDs returns the ids of the tasks, in their original order.
func (c Checkpoint) TaskIDs() []string {
	if c.content == nil {
		return nil
	}
	return slices.Clone(c.content.TaskIDs)
}

func (c Checkpoint) String() string {
	return fmt.Sprintf("client.Checkpoint(%d tasks)", len(c.TaskIDs()))
}
