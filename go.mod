module github.com/holdfast-mcp/holdfast

go 1.27

require (
	github.com/gofrs/flock v0.13.2
	golang.org/x/sys v0.49.0
)
