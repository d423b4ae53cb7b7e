package client

import "github.com/holdfast-mcp/holdfast/internal/wire"

var emptyObject = Raw(`{}`)

// capability returns the value at a path in a capabilities object, or nil.
func capability(capabilities Raw, path ...string) Raw {
	value := capabilities
	for _, name := range path {
		object, _ := wire.ParseObject(value)
		value = object.Get(name)
	}
	if value.Kind() == 'n' || value.Kind() == 'f' {
		return nil
	}
	return value
}

func hasTasks(capabilities Raw) bool {
	return capability(capabilities, "extensions", wire.TasksExtension) != nil
}

// withTasks adds the Tasks extension to a client's capabilities.
func withTasks(capabilities Raw) Raw {
	object, _ := wire.ParseObject(capabilities)
	extensions := object.Object("extensions").WithDefault(wire.TasksExtension, emptyObject)
	return object.With("extensions", extensions.Raw()).Raw()
}
