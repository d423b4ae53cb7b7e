package oauth

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

const (
	requestTimeout   = 20 * time.Second
	maxResponseBytes = 1 << 20
	maxRedirects     = 5
)

// web makes the requests of a login. The addresses come from the server, so
// each is checked first.
type web struct {
	server    *url.URL
	transport http.RoundTripper
}

// allows reports whether a login may involve u. A server elsewhere may not
// point holdfast, or a browser, at this machine's own ports.
func (w web) allows(u *url.URL) bool {
	return weburl.IsSecure(u) && (!weburl.IsLoopback(u) || weburl.IsLoopback(w.server))
}

func (w web) check(s step, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || !w.allows(u) {
		return nil, s.fail(ErrUnsafe, "an address must use https, and be on loopback only if the server is")
	}
	return u, nil
}

// open sends a request. Only a GET follows redirects: the others hold secrets.
func (w web) open(ctx context.Context, s step, method, address string, header http.Header, body io.Reader) (*http.Response, error) {
	if _, err := w.check(s, address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, s.fail(ErrMalformed, "an address cannot be read")
	}
	request.Header = header
	// A token request cannot be repeated, so it must not meet an idle connection that is closing.
	request.Close = true
	client := http.Client{
		Transport: w.transport,
		Timeout:   requestTimeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if method != http.MethodGet || len(via) > maxRedirects || !w.allows(next.URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, s.fail(ErrUnavailable, "%v", failure.Err) // without the URL, which may hold a secret
	}
	return response, err
}

// get reads the first of the documents that exists, and reports whether one did.
func (w web) get(ctx context.Context, s step, addresses []string, into any) (bool, error) {
	for _, address := range addresses {
		response, err := w.open(ctx, s, http.MethodGet, address, http.Header{"Accept": {"application/json"}}, nil)
		if err != nil {
			return false, err
		}
		err = decode(s, response, into)
		// Web applications answer any unknown path with their front page.
		if isPage := response.StatusCode == http.StatusOK && isHTML(response); !isPage && !errors.Is(err, ErrRefused) {
			return err == nil, err
		}
	}
	return false, nil
}

// decode reads and closes a response that is either a JSON object or an OAuth error.
func decode(s step, response *http.Response, into any) error {
	defer response.Body.Close()
	status := response.StatusCode
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return s.fail(ErrUnavailable, "HTTP %d", status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err != nil {
		return s.fail(ErrUnavailable, "the response broke off")
	}
	if len(body) > maxResponseBytes {
		return s.fail(ErrMalformed, "the response is larger than 1 MiB")
	}
	var failure struct {
		Code string `json:"error"`
	}
	if json.Unmarshal(body, &failure) == nil && failure.Code != "" { // some send it with HTTP 200
		return s.refusal(failure.Code)
	}
	if status >= http.StatusMultipleChoices {
		return s.fail(ErrRefused, "HTTP %d", status)
	}
	if json.Unmarshal(body, into) != nil { // its error would quote the body
		return s.fail(ErrMalformed, "the response is not the JSON object expected")
	}
	return nil
}

func isHTML(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return mediaType == "text/html"
}
