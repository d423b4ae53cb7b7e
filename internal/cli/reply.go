package cli

import (
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// outcomeCode is the exit code of a call that failed, with or without an outcome.
func outcomeCode(outcome string) int {
	switch outcome {
	case client.NotSent.String():
		return exitNotSent
	case client.Unknown.String():
		return exitUnknown
	}
	return exitFailure
}

// replyCode is the exit code for a tool's answer, which is nil if the call was cancelled.
func replyCode(reply *wire.Message) int {
	switch {
	case reply == nil:
		return exitFailure
	case reply.Kind == wire.Failure:
		return outcomeCode(reply.Body.Object("data").Text(wire.MetaOutcome))
	case reply.Body.Get("isError").Kind() == 't':
		return outcomeCode(reply.Meta.Text(wire.MetaOutcome))
	}
	return 0
}

// printReply prints a tool's answer, and returns an error if it tells of a failure.
func (a *app) printReply(reply *wire.Message, asJSON bool) error {
	code := replyCode(reply)
	switch {
	case asJSON:
		if err := a.printJSON(reply.RawBody()); err != nil {
			return err
		}
	case reply.Kind == wire.Failure:
		return &exitError{code: code, cause: reply.Err()}
	case code != 0:
		printContent(a.stderr, reply.Body)
	default:
		printContent(a.stdout, reply.Body)
	}
	if code != 0 {
		return &exitError{code: code}
	}
	return nil
}

func printContent(out io.Writer, result wire.Object) {
	var content []wire.Object
	_ = wire.Unmarshal(result.Get("content"), &content) // whatever cannot be shown here, --json shows
	for _, item := range content {
		fmt.Fprintln(out, wire.Printable(strings.TrimSuffix(describeContent(item), "\n")))
	}
	if structured := result.Get("structuredContent"); len(content) == 0 && structured != nil {
		fmt.Fprintln(out, wire.Printable(string(structured)))
	}
}

func describeContent(item wire.Object) string {
	resource := item.Object("resource")
	switch kind := item.Text("type"); {
	case kind == "text":
		return item.Text("text")
	case resource.Get("text") != nil:
		return resource.Text("text")
	case item.Get("data") != nil:
		size := base64.StdEncoding.DecodedLen(len(item.Get("data")))
		return fmt.Sprintf("[%s, %s; --json prints it]", item.Text("mimeType"), byteSize(size))
	default:
		return fmt.Sprintf("[%s %s%s]", kind, item.Text("uri"), resource.Text("uri"))
	}
}
