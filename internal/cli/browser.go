package cli

import (
	"net/url"
	"os"
	"os/exec"
	"runtime"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

// openBrowser shows a page, if a person seems to be at this machine's screen.
// It may fail unnoticed, so the caller prints the address too.
func (a *app) openBrowser(address string) {
	// Any other kind of URL could start a program.
	if u, err := url.Parse(address); err != nil || !weburl.IsSecure(u) || !isTerminal(a.stderr) || os.Getenv("SSH_CONNECTION") != "" {
		return
	}
	var argv []string
	switch {
	case runtime.GOOS == "darwin":
		argv = []string{"open", address}
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler", address}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		argv = []string{"xdg-open", address}
	default:
		return
	}
	browser := exec.Command(argv[0], argv[1:]...) //nolint:noctx // the browser outlives the command
	if browser.Start() == nil {
		_ = browser.Process.Release()
	}
}
