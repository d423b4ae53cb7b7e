package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// app is what the commands share: the standard streams, and which gateway to talk to.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	replies        *bufio.Reader // stdin, once a question has been asked
	colour         bool

	url, token string // a gateway elsewhere; see remoteFlags
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	colour := isTerminal(stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &app{stdin: stdin, stdout: stdout, stderr: stderr, colour: colour}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func jsonFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

func yesFlag(command *cobra.Command, yes *bool) {
	command.Flags().BoolVarP(yes, "yes", "y", false, "do not ask")
}

// confirm returns nil if the user agrees, now or beforehand with --yes.
func (a *app) confirm(question string, yes bool) error {
	if yes {
		return nil
	}
	if !isTerminal(a.stdin) {
		return errors.New("nothing was changed: there is no terminal to ask on; run it again with --yes")
	}
	if reply, _ := a.ask(question + " [y/N] "); !isYes(reply) {
		return errors.New("nothing was changed")
	}
	return nil
}

func isYes(reply string) bool {
	return strings.EqualFold(reply, "y") || strings.EqualFold(reply, "yes")
}

// ask shows a prompt and reads one line.
func (a *app) ask(prompt string) (string, error) {
	if a.replies == nil {
		a.replies = bufio.NewReader(a.stdin)
	}
	fmt.Fprint(a.stderr, prompt)
	line, err := a.replies.ReadString('\n')
	if err != nil && line == "" {
		fmt.Fprintln(a.stderr)
		return "", err
	}
	return strings.TrimSpace(line), nil
}
