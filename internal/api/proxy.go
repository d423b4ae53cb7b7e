package api

import (
	"log/slog"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// Proxy passes requests on to the gateway as the client's own, with none of their headers.
func (c *Client) Proxy() http.Handler {
	base, _ := url.Parse(c.base) // it was made from a URL
	return &httputil.ReverseProxy{
		Transport: c.http.Transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(base)
			r.Out.Header = http.Header{"Content-Type": {"application/json"}}
			maps.Copy(r.Out.Header, c.header)
		},
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			Answer(w, nil, errorf(http.StatusBadGateway, "the gateway does not answer: %v", err))
		},
	}
}
