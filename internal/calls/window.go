package calls

import (
	"cmp"
	"slices"
)

// window is the part of a log that its owner has in memory: the latest
// entries, and of the older ones all but the notifications.
type window struct {
	older, recent []Entry
	bytes         int    // of recent
	dropped       uint64 // the latest notification that is gone
}

func (w *window) add(e Entry) {
	w.recent = append(w.recent, e)
	w.bytes += e.size()
}

// trim drops notifications up to seq, oldest first, until the window fits limit.
// The entry at seq stays, so that a follower who keeps up loses nothing.
func (w *window) trim(limit int, seq uint64) {
	for w.bytes > limit && w.recent[0].Seq < seq {
		if e := w.recent[0]; e.Kind == Notified {
			w.dropped = e.Seq
		} else {
			w.older = append(w.older, e)
		}
		w.bytes -= w.recent[0].size()
		w.recent[0] = Entry{}
		w.recent = w.recent[1:]
	}
}

// next returns the first entry after seq.
func (w *window) next(seq uint64) (Entry, bool) {
	for _, part := range [][]Entry{w.older, w.recent} {
		if rest := after(part, seq); len(rest) > 0 {
			return rest[0], true
		}
	}
	return Entry{}, false
}

// since returns a copy of all entries after seq.
func (w *window) since(seq uint64) []Entry {
	return slices.Concat(after(w.older, seq), after(w.recent, seq))
}

func after(entries []Entry, seq uint64) []Entry {
	i, _ := slices.BinarySearchFunc(entries, seq+1, func(e Entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	return entries[i:]
}
