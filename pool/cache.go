package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	cacheFormat = 1
	// maxCacheFiles bounds the folder. The files that were used longest ago make room.
	maxCacheFiles     = 512
	maxCacheFileBytes = 16 << 20
	maxCachedCatalogs = 256
	maxCachedEras     = 4096
)

var cacheFileName = regexp.MustCompile(`^[0-9a-f]{64}\.(catalog|era)\.json$`)

// cache remembers catalogues, and which servers speak one era only, in memory and on disk.
// All of it can be found out again, so a failure to read or write is logged and no more.
type cache struct {
	dir    string // empty for memory only
	logger *slog.Logger

	mu       sync.Mutex // never held across the disk, so it may be taken under Pool.mu
	catalogs map[digest]*Catalog
	eras     map[digest]client.Era // zero where none is known, so that the disk is not asked again
}

// cacheFile is the format of both kinds of file.
type cacheFile struct {
	Format  int                        `json:"format"`
	Server  client.ServerInfo          `json:"server"`
	Lists   map[string][]client.Object `json:"lists,omitzero"`
	Hints   Hints                      `json:"hints,omitzero"`
	Dropped []string                   `json:"dropped,omitzero"`
}

func newCache(dir string, logger *slog.Logger) *cache {
	return &cache{dir: dir, logger: logger, catalogs: map[digest]*Catalog{}, eras: map[digest]client.Era{}}
}

func (c *connection) cacheKey(k key) digest {
	return digestOf([]string{c.recipe.shelf.String(), k.principal, k.capabilities, k.era.String()})
}

func (c *cache) load(key digest) *Catalog {
	c.mu.Lock()
	catalog := c.catalogs[key]
	c.mu.Unlock()
	if catalog != nil {
		return catalog
	}
	file := c.read(key, "catalog")
	if file == nil {
		return nil
	}
	catalog = &Catalog{Server: file.Server, Hints: file.Hints, Dropped: file.Dropped}
	for _, l := range lists {
		items, _ := l.items(catalog)
		*items, _ = l.parse(file.Lists[l.member])
	}
	catalog.indexTools()
	catalog, _ = c.keep(key, catalog)
	return catalog
}

// keep returns the one copy of a catalogue that connections share, and whether it is new.
func (c *cache) keep(key digest, catalog *Catalog) (*Catalog, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.catalogs[key]; catalog.equal(known) {
		return known, false
	}
	putBounded(c.catalogs, key, catalog, maxCachedCatalogs)
	return catalog, true
}

// store caches a catalogue, and returns the copy to use. One that quotes a secret stays off the disk.
func (c *cache) store(key digest, catalog *Catalog, hidden *secrets) *Catalog {
	catalog, changed := c.keep(key, catalog)
	if !changed || c.dir == "" {
		return catalog
	}
	file := cacheFile{Format: cacheFormat, Server: catalog.Server, Hints: catalog.Hints, Dropped: catalog.Dropped}
	file.Lists = map[string][]client.Object{}
	for _, l := range lists {
		items, _ := l.items(catalog)
		for _, item := range *items {
			file.Lists[l.member] = append(file.Lists[l.member], item.Definition)
		}
	}
	if data := wire.Marshal(file); len(data) > maxCacheFileBytes || hidden.occurIn(data) {
		c.remove(c.path(key, "catalog"))
	} else {
		c.write(c.path(key, "catalog"), data)
	}
	return catalog
}

// onlyEra returns the era of a server that is known to speak no other.
func (c *cache) onlyEra(shelf digest) (client.Era, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	era := c.eras[shelf]
	return era, era != 0
}

func (c *cache) rememberEra(shelf digest, era client.Era) {
	c.mu.Lock()
	defer c.mu.Unlock()
	putBounded(c.eras, shelf, era, maxCachedEras)
}

// saveEra writes what rememberEra was told to the disk. Zero stands for not known.
func (c *cache) saveEra(shelf digest, era client.Era) {
	switch path := c.path(shelf, "era"); {
	case c.dir == "":
	case era == 0:
		c.remove(path)
	default:
		c.write(path, wire.Marshal(cacheFile{Format: cacheFormat, Server: client.ServerInfo{Era: era}}))
	}
}

// loadEra reads ahead for onlyEra, which cannot wait for the disk.
func (c *cache) loadEra(shelf digest) {
	c.mu.Lock()
	_, known := c.eras[shelf]
	c.mu.Unlock()
	if known {
		return
	}
	if file := c.read(shelf, "era"); file != nil && (file.Server.Era == client.SessionEra || file.Server.Era == client.StatelessEra) {
		c.rememberEra(shelf, file.Server.Era)
	}
}

func (c *cache) path(key digest, kind string) string {
	return filepath.Join(c.dir, key.String()+"."+kind+".json")
}

func (c *cache) read(key digest, kind string) *cacheFile {
	if c.dir == "" {
		return nil
	}
	var file cacheFile
	path := c.path(key, kind)
	data, err := os.ReadFile(path)
	if err == nil {
		err = wire.Unmarshal(data, &file)
	}
	if file.Format != cacheFormat && (err == nil || file.Format > cacheFormat) {
		err = fmt.Errorf("%s has format %d, and this version of holdfast reads format %d", path, file.Format, cacheFormat)
	}
	if err != nil {
		c.warn(err)
		return nil
	}
	c.warn(os.Chtimes(path, time.Time{}, time.Now()))
	return &file
}

func (c *cache) write(path string, data []byte) {
	c.warn(atomicfile.Write(path, data))
	c.prune()
}

func (c *cache) remove(path string) { c.warn(os.Remove(path)) }

func (c *cache) prune() {
	entries, err := os.ReadDir(c.dir)
	if c.warn(err); len(entries) <= maxCacheFiles {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && cacheFileName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(maxCacheFiles, len(files)):] {
		c.remove(filepath.Join(c.dir, old.Name()))
	}
}

func (c *cache) warn(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.logger.Warn("catalogue cache not used", "error", err)
	}
}

// putBounded makes room, if it must, by forgetting any one entry.
func putBounded[K comparable, V any](m map[K]V, key K, value V, bound int) {
	if _, replaces := m[key]; !replaces && len(m) >= bound {
		for other := range m {
			delete(m, other)
			break
		}
	}
	m[key] = value
}
