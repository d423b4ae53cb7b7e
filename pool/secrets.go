package pool

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const maskText = "***"

// Values shorter than these occur in ordinary text too often to be masked.
const (
	minCertainSecret  = 4
	minPossibleSecret = 8
)

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|passw|pass$|_pwd$|credential|auth|cookie`)
	// plainName matches variables whose values explain a failure and are no secret.
	plainName = regexp.MustCompile(`(?i)^(.*path|pathext|lang|language|lc_.*|term|colorterm|user|username|logname|tz|node_env)$`)
)

// secrets are the values from a server's environment, arguments, headers and URL that must not be shown.
// An environment does not say which of its values are secret, so masking errs on the side of
// hiding, while only the certain ones keep a catalogue off the disk.
type secrets struct {
	certain  []string
	possible []string
	replacer func() *strings.Replacer
}

func secretsOf(s *Server) *secrets {
	found := &secrets{}
	env := s.Env
	if env == nil && s.Command != "" {
		env = os.Environ()
	}
	for name, value := range variablesOf(env) {
		if !plainName.MatchString(name) && !isPath(name, value) {
			found.add(name, value)
			found.addPassword(value)
		}
	}
	for i, arg := range s.Args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(s.Args) && strings.HasPrefix(flag, "-") {
			value = s.Args[i+1]
		}
		if secretName.MatchString(flag) && !strings.HasPrefix(value, "-") && !isPath(flag, value) {
			found.add(flag, value)
		}
		found.addPassword(arg)
	}
	for name, values := range s.Header {
		for _, value := range values {
			found.add(name, value)
			if _, credential, ok := strings.Cut(value, " "); ok { // after a scheme such as Bearer
				found.add(name, credential)
			}
		}
	}
	if u, err := url.Parse(s.URL); err == nil {
		found.addPassword(s.URL)
		found.add("", u.User.Username())
		found.add("", u.RawQuery)
		for name, values := range u.Query() {
			found.add(name, strings.Join(values, "\n"))
		}
	}
	found.replacer = sync.OnceValue(found.newReplacer)
	return found
}

// isPath tells a folder or a key file from a Base64 secret that happens to start with a slash.
func isPath(name, value string) bool {
	return filepath.IsAbs(value) && (!secretName.MatchString(name) || strings.ContainsAny(value, ".-_"))
}

// add takes each line by itself, because logs are masked a line at a time.
func (s *secrets) add(name, value string) {
	certain := secretName.MatchString(name)
	for line := range strings.Lines(value) {
		switch line = strings.TrimSpace(line); {
		case certain && len(line) >= minPossibleSecret:
			s.certain = append(s.certain, line)
		case len(line) >= minPossibleSecret, certain && len(line) >= minCertainSecret && line != "true" && line != "false":
			s.possible = append(s.possible, line)
		}
	}
}

func (s *secrets) addPassword(address string) {
	if u, err := url.Parse(address); err == nil {
		password, _ := u.User.Password()
		s.add("password", password)
	}
}

func (s *secrets) newReplacer() *strings.Replacer {
	values := slices.Concat(s.certain, s.possible)
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, maskText, inJSON(value), maskText)
	}
	return strings.NewReplacer(pairs...)
}

// inJSON spells text as it stands between the quotes of a JSON string.
func inJSON(text string) string {
	quoted := wire.Quote(text)
	return string(quoted[1 : len(quoted)-1])
}

func (s *secrets) mask(text string) string { return s.replacer().Replace(text) }

// maskError returns an error that matches err under errors.Is, and prints no secret.
func (s *secrets) maskError(err error) error {
	return &rewordedError{text: s.mask(err.Error()), cause: err}
}

// occurIn reports whether JSON holds a value that is certainly secret.
func (s *secrets) occurIn(data []byte) bool {
	return slices.ContainsFunc(s.certain, func(value string) bool { return bytes.Contains(data, []byte(inJSON(value))) })
}

// rewordedError is its cause in other words.
type rewordedError struct {
	text  string
	cause error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }
