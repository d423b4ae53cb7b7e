package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRelayKeepsEveryByteOfAValue(t *testing.T) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":0,"result":{"n":9007199254740993,"x":0.1234567890123456789e400}}`,
		`{"jsonrpc":"2.0","id":"a","result":{"text":"cut \ud83d","raw":"` + "\xff" + `","k":1,"k":2,"_meta":{"x/y":[]}}}`,
		`{"jsonrpc":"2.0","id":1,"error":{"code":404,"message":"gone","data":{"order":7},"extra":true}}`,
		`{"jsonrpc":"2.0","id":1,"result":null}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
	} {
		m, err := ParseFromServer([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := string(m.Append(nil)); got != text {
			t.Errorf("%s came out as %s", text, got)
		}
	}
}

func TestLineBreaksInABodyDoNotReachALine(t *testing.T) {
	m, err := ParseFromClient([]byte("{\r\n\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"m\", \"params\": {\"arguments\": {\r\n\"a\": \"\\n\"\n}}}\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(m.Append(nil)), `{"jsonrpc":"2.0","id":1,"method":"m","params":{"arguments":{  "a": "\n" }}}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestClientMessagesThatAreRefused(t *testing.T) {
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	for _, c := range []struct {
		text, cause string
		code        int
	}{
		{``, "unexpected EOF", CodeParse},
		{`{"jsonrpc":`, "unexpected EOF", CodeParse},
		{call(`{}`) + `{}`, "more data", CodeParse},
		{call(`{"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`), "depth", CodeParse},
		{`42`, "not a JSON-RPC", CodeInvalidRequest},
		{`{"id":1,"method":"ping"}`, "jsonrpc", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, "id must", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","result":{}}`, "only one", CodeInvalidRequest},
		{call(`{"name":"a","n\u0061me":"b"}`), `duplicate key "name"`, CodeInvalidRequest},
		{call(`{"arguments":{"to":1,"to":2}}`), `duplicate key "to"`, CodeInvalidRequest},
		{call(`{"name":"a","Name":"b"}`), `"Name" must`, CodeInvalidParams},
		{call(`{"_meta":{"ProgressToken":1}}`), `"ProgressToken" must`, CodeInvalidParams},
		{call(`[1]`), "must be an object", CodeInvalidParams},
		{call(`{"_meta":3}`), "_meta must", CodeInvalidParams},
		{call(`{"_meta":{"progressToken":{}}}`), "progressToken", CodeInvalidParams},
	} {
		_, err := ParseFromClient([]byte(c.text))
		e, ok := errors.AsType[*Error](err)
		if !ok || e.Code != c.code || !strings.Contains(e.Message, c.cause) || len(e.Message) > 200 {
			t.Errorf("%.80s: got %.300v, want code %d naming %q", c.text, err, c.code, c.cause)
		}
	}
}

func TestLogLinesAreNotMessages(t *testing.T) {
	for _, text := range []string{`{"level":"info"}`, `{"error":"disk full"}`, `"hello"`} {
		if _, err := ParseFromServer([]byte(text)); !errors.Is(err, ErrNotMessage) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestBatchLimit(t *testing.T) {
	batch := func(n int) []byte { return []byte("[" + strings.Repeat("{},", n-1) + "{}]") }
	if elements, err := SplitBatch(batch(MaxBatch)); err != nil || len(elements) != MaxBatch {
		t.Errorf("got %d elements, %v", len(elements), err)
	}
	for _, refused := range [][]byte{batch(MaxBatch + 1), []byte("[]"), []byte("[{},"), []byte("[{}] 1")} {
		if _, err := SplitBatch(refused); err == nil {
			t.Errorf("%.20s was accepted", refused)
		}
	}
}

func TestSalvageID(t *testing.T) {
	for text, want := range map[string]string{
		`{"jsonrpc":"2.0","id":7,"result":{"x":NaN}}`:          "7",
		`{"result":{"id":3,"x":NaN},"jsonrpc":"2.0","id":"a"}`: `"a"`,
		`{"result":{"x":NaN,"id":3}}`:                          "",
	} {
		if id, response := SalvageID([]byte(text)); string(id) != want || !response {
			t.Errorf("%s: got %s, %t", text, id, response)
		}
	}
}

func TestLineReaderGoesOnAfterALineThatIsTooLarge(t *testing.T) {
	long := `{"result":"` + strings.Repeat("x", 300_000) + `","id":9}`
	r := NewLineReader(strings.NewReader("a\r\n\n"+long+"\nlast"), 100_000)
	if line, err := r.Next(); string(line) != "a" || err != nil {
		t.Fatalf("got %q, %v", line, err)
	}
	_, err := r.Next()
	large, ok := errors.AsType[*TooLargeError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	if id, _ := SalvageID(large.Ends); string(id) != "9" {
		t.Errorf("salvaged the id %s", id)
	}
	if line, err := r.Next(); string(line) != "last" || err != nil {
		t.Fatalf("got %q, %v", line, err)
	}
}

func readEvents(r io.Reader) (events []Event) {
	for in := NewEventReader(r, 1000); ; {
		event, err := in.Next()
		if err != nil {
			return events
		}
		events = append(events, event)
	}
}

func TestEventReader(t *testing.T) {
	const stream = "\ufeffid: 1\nretry: 500\ndata:\n\n: comment\n\nevent: endpoint\ndata: a\ndata:  b\n\ndata: cut short\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		events := readEvents(strings.NewReader(strings.ReplaceAll(stream, "\n", ending)))
		if len(events) != 2 || events[0].ID != "1" || events[0].Retry.Milliseconds() != 500 || len(events[0].Data) != 0 ||
			events[1].Type != "endpoint" || string(events[1].Data) != "a\n b" {
			t.Errorf("with %q: got %+v", ending, events)
		}
	}
}

func TestHeaderEncoding(t *testing.T) {
	for i, text := range []string{"us-west1", "", "世界", " padded", "a\r\nb", "=?base64?x?="} {
		wrapped := i > 1
		encoded := EncodeHeader(text)
		if decoded, ok := DecodeHeader(encoded); !ok || decoded != text || (encoded != text) != wrapped {
			t.Errorf("%q became %q, then %q", text, encoded, decoded)
		}
	}
}

func TestHeaderParams(t *testing.T) {
	params, err := HeaderParams(Raw(`{"properties":{"a":{"properties":{"n":{"type":"integer","x-mcp-header":"Count"}}},"x-mcp-header":{"type":"string"}}}`))
	if want := []HeaderParam{{"Mcp-Param-Count", []string{"a", "n"}}}; err != nil || !reflect.DeepEqual(params, want) {
		t.Fatalf("got %v, %v", params, err)
	}
	arguments := Object{{"a", Raw(`{"n":42}`)}}
	for value, want := range map[string]bool{"42": true, "42.0": true, "43": false} {
		if params[0].Matches(http.Header{"Mcp-Param-Count": {value}}, arguments) != want {
			t.Errorf("a header of %s: want %t", value, want)
		}
	}
	if params[0].Matches(nil, arguments) || !params[0].Matches(nil, nil) {
		t.Error("the header must be there exactly when the argument is")
	}
	for _, invalid := range []string{
		`{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}`,
		`{"properties":{"a":{"type":"string","x-mcp-header":"A B"}}}`,
		`{"properties":{"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}}}`,
		`{"oneOf":[{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}]}`,
	} {
		if _, err := HeaderParams(Raw(invalid)); err == nil {
			t.Errorf("%s was accepted", invalid)
		}
	}
}

func TestMatch(t *testing.T) {
	for pattern, want := range map[string]bool{"*": true, "a/*": true, "*b[1]": true, "a*b*]": true, "a/b[1]": true, "a/b": false, "a/b[1]*]": false, "b*": false} {
		if Match([]string{pattern}, "a/b[1]") != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got := Printable("é\x1b[2J\r\u202e\n"); got != `é\x1b[2J\r\u202e`+"\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":{"progressToken":1}}}`))
	f.Add([]byte(`{"id":1,"result":{"_meta":{},"_meta":2},"error":null}`))
	f.Add([]byte(`{"id":1,"params":[],"error":{"code":1},"result":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		SalvageID(data)
		_, refused := ParseFromClient(bytes.Clone(data))
		m, err := ParseFromServer(data)
		if err != nil {
			if refused == nil {
				t.Fatalf("only the tolerant parser refused it: %v", err)
			}
			return
		}
		line := m.Append(nil)
		if !jsontext.Value(data).IsValid(tolerant) || !jsontext.Value(line).IsValid(tolerant) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("became %q", line)
		}
		again, err := ParseFromServer(bytes.Clone(line))
		if err != nil || again.Kind != m.Kind || !bytes.Equal(again.Append(nil), line) {
			t.Fatalf("%q does not survive a second relay: %v", line, err)
		}
	})
}

func FuzzEventReader(f *testing.F) {
	f.Add([]byte("id: 1\r\ndata: a\rdata\n\n:x\n\nretry: 9\n\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole, split := readEvents(bytes.NewReader(stream)), readEvents(iotest.OneByteReader(bytes.NewReader(stream)))
		if !reflect.DeepEqual(whole, split) {
			t.Fatalf("read at once %+v, byte by byte %+v", whole, split)
		}
	})
}
