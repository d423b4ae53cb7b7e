package main

import (
	"bytes"
	"fmt"
	"strings"
)

// The two sizes of message that rows are measured with.
const (
	small = 64
	large = 256 * kib
)

const progressToken = `"progressToken":1`

// payload is the inside of a JSON string of about that size. It is like source code, since real payloads have escapes.
func payload(size int) string {
	const line = `\tif err := step(ctx, \"name\"); err != nil { return err }\n`
	return strings.Repeat(line, (size+len(line)/2)/len(line))
}

// echoing calls the echo tool, and checks that the whole text comes back.
func echoing(size int) workload { return echoingWith(size, func(string) string { return "" }, "") }

// reporting also asks for a progress report.
func reporting(size int) workload {
	return echoingWith(size, func(string) string { return progressToken }, "notifications/progress")
}

// keyed gives each call an idempotency key of its own.
func keyed(size int) workload {
	return echoingWith(size, func(tag string) string { return `"holdfast/idempotencyKey":"` + tag + `"` }, "")
}

func echoingWith(size int, meta func(tag string) string, alsoWant string) workload {
	text := []byte(payload(size))
	return func(c *caller) step {
		r := request{method: "tools/call", name: c.prefix + "echo"}
		return func() error {
			tag := fmt.Sprintf("call-%d:", serial.Add(1))
			r.params = fmt.Appendf(r.params[:0], `"name":%q,"arguments":{"text":"%s`, r.name, tag)
			r.params, r.meta = append(append(r.params, text...), `"}`...), meta(tag)
			answer, err := c.ask(r, tag)
			if err != nil {
				return err
			}
			if _, echoed, _ := bytes.Cut(answer, []byte(tag)); !bytes.HasPrefix(echoed, text) {
				return fmt.Errorf("the text came back changed: %.300s", echoed)
			}
			return expect(answer, alsoWant)
		}
	}
}

// listing lists tools, over all pages, and checks that there are at least that many.
func listing(tools int) workload {
	return func(c *caller) step {
		return func() error {
			r, listed := request{method: "tools/list"}, 0
			for {
				page, err := c.ask(r, `"tools"`)
				if err != nil {
					return err
				}
				listed += bytes.Count(page, []byte(`Schema":`)) // a rare first byte keeps the count cheap
				cursor := between(page, `Cursor":"`, `"`)
				if cursor == "" {
					break
				}
				r.params = fmt.Appendf(nil, `"cursor":%q`, cursor)
			}
			if listed < tools {
				return fmt.Errorf("%d tools were listed, not %d", listed, tools)
			}
			return nil
		}
	}
}

func searching(c *caller) step {
	return asking(c, c.toolCall("search_tools", `{"query":"create a new invoice"}`, ""), "__create_invoice")
}

// tasking starts calls that last ms, and checks that each becomes a task.
func tasking(ms int) workload {
	return func(c *caller) step {
		return asking(c, c.toolCall("work", fmt.Sprintf(`{"ms":%d}`, ms), ""), `"taskId"`)
	}
}

func asking(c *caller, r request, want string) step {
	return func() error {
		_, err := c.ask(r, want)
		return err
	}
}
