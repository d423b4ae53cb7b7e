package calls

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	cutTopic = "calls.cut"
	// cutWindow is how long after a cut an equal call counts as its re-issue.
	cutWindow = 30 * time.Second
	maxCuts   = 10_000
)

// cuts is the re-issue guard. Every tool call consults it, so it lives in each
// replica's memory and not in the store, and is only a best effort.
type cuts struct {
	count atomic.Int64 // of digests; lets most calls pass with no lock

	mu     sync.Mutex                       // guards byTool
	byTool map[cutTool]map[string]time.Time // when each digest expires
}

type cutTool struct {
	Principal string `json:"principal"`
	Server    string `json:"server"`
	Tool      string `json:"tool"`
}

// cutNews tells the other replicas of a cut, or that its re-issue has come.
type cutNews struct {
	From   string  `json:"from"`
	Tool   cutTool `json:"tool"`
	Digest string  `json:"digest"`
	Spent  bool    `json:"spent,omitzero"`
}

// MarkCut notes that a call which was sent lost its stream, so that its client is likely to send it again.
func (b *Book) MarkCut(spec Spec) {
	news := cutNews{From: b.store.Replica(), Tool: cutTool{spec.Principal, spec.Server, spec.Tool}, Digest: Digest(spec.Arguments)}
	b.cuts.add(news.Tool, news.Digest)
	b.store.Broadcast(cutTopic, wire.Marshal(news))
}

// WasCut reports, once for each cut, whether an equal call was cut in the last
// 30 seconds. It hashes nothing unless the same principal's same tool was.
func (b *Book) WasCut(spec Spec) bool {
	tool := cutTool{spec.Principal, spec.Server, spec.Tool}
	if !b.cuts.has(tool) {
		return false
	}
	digest := Digest(spec.Arguments)
	if !b.cuts.spend(tool, digest) {
		return false
	}
	b.store.Broadcast(cutTopic, wire.Marshal(cutNews{From: b.store.Replica(), Tool: tool, Digest: digest, Spent: true}))
	return true
}

func (b *Book) hearCut(data []byte) {
	var news cutNews
	switch {
	case wire.Unmarshal(data, &news) != nil || news.From == b.store.Replica():
	case news.Spent:
		b.cuts.spend(news.Tool, news.Digest)
	default:
		b.cuts.add(news.Tool, news.Digest)
	}
}

func (c *cuts) add(tool cutTool, digest string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count.Load() >= maxCuts {
		return
	}
	if c.byTool == nil {
		c.byTool = map[cutTool]map[string]time.Time{}
	}
	if c.byTool[tool] == nil {
		c.byTool[tool] = map[string]time.Time{}
	}
	if _, known := c.byTool[tool][digest]; !known {
		c.count.Add(1)
	}
	c.byTool[tool][digest] = time.Now().Add(cutWindow)
}

func (c *cuts) has(tool cutTool) bool {
	if c.count.Load() == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byTool[tool]) > 0
}

func (c *cuts) spend(tool cutTool, digest string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	expires, ok := c.byTool[tool][digest]
	if ok {
		delete(c.byTool[tool], digest)
		c.count.Add(-1)
	}
	return ok && time.Now().Before(expires)
}

func (c *cuts) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, count := time.Now(), 0
	for tool, digests := range c.byTool {
		maps.DeleteFunc(digests, func(_ string, expires time.Time) bool { return now.After(expires) })
		if count += len(digests); len(digests) == 0 {
			delete(c.byTool, tool)
		}
	}
	c.count.Store(int64(count))
}
