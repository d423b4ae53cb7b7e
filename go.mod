module github.com/holdfast-mcp/holdfast

go 1.27

require (
	github.com/gofrs/flock v0.13.2
	golang.org/x/net v0.65.0
	golang.org/x/sys v0.51.0
)

require golang.org/x/text v0.45.0 // indirect
