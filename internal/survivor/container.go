package survivor

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const engineTimeout = 5 * time.Second

// Containers looks at a server whose command line is `docker run` or `podman run`. If more
// containers of its image run than the server has connections, it returns the oldest.
func Containers(ctx context.Context, server string, argv []string, connections int) []Survivor {
	engine := strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	if engine != "docker" && engine != "podman" || !slices.Contains(argv, "run") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	// An engine that cannot be asked shows in the server's own failure to start.
	listing, _ := exec.CommandContext(ctx, argv[0], "ps", "--format", "{{.CreatedAt}}\t{{.ID}}\t{{.Image}}").Output()

	var running []Survivor
	for _, line := range slices.Sorted(strings.Lines(string(listing))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) == 3 && slices.ContainsFunc(argv, func(arg string) bool { return sameImage(fields[2], arg) }) {
			running = append(running, Survivor{server, fmt.Sprintf("container %s (%s)", fields[1], fields[2]), engine + " stop " + fields[1]})
		}
	}
	return running[:max(0, len(running)-connections)]
}

// sameImage allows for the registry and the tag that an engine adds to a short name.
func sameImage(listed, given string) bool {
	short := func(image string) string {
		return strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(image, ":latest"), "docker.io/"), "library/")
	}
	return short(listed) == short(given)
}
