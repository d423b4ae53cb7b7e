package calls

import (
	"maps"
	"slices"
)

// roster is the calls that a replica owns, by each way of looking for them.
type roster struct {
	byID      map[string]*owner
	byRequest map[request]*owner
	bySession map[session]map[*owner]bool
	guarded   map[string]int // how many of a principal's calls need approval
}

func newRoster() roster {
	return roster{map[string]*owner{}, map[request]*owner{}, map[session]map[*owner]bool{}, map[string]int{}}
}

func (r roster) add(o *owner) {
	r.byID[o.id] = o
	if o.spec.NeedsApproval {
		r.guarded[o.spec.Principal]++
	}
	if request, ok := requestOf(&o.spec); ok {
		if r.bySession[request.session] == nil {
			r.bySession[request.session] = map[*owner]bool{}
		}
		r.byRequest[request], r.bySession[request.session][o] = o, true
	}
}

func (r roster) remove(o *owner) {
	if r.byID[o.id] != o {
		return
	}
	delete(r.byID, o.id)
	if o.spec.NeedsApproval {
		if r.guarded[o.spec.Principal]--; r.guarded[o.spec.Principal] == 0 {
			delete(r.guarded, o.spec.Principal)
		}
	}
	request, _ := requestOf(&o.spec)
	if r.byRequest[request] == o {
		delete(r.byRequest, request)
	}
	if delete(r.bySession[request.session], o); len(r.bySession[request.session]) == 0 {
		delete(r.bySession, request.session)
	}
}

// admit enters o in the book, unless the book is closed. If the call has an
// owner here already, it returns that one.
func (b *Book) admit(o *owner) (*owner, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, false
	}
	if b.roster.byID[o.id] == nil {
		b.roster.add(o)
	}
	select {
	case b.admitted <- struct{}{}:
	default:
	}
	return b.roster.byID[o.id], true
}

func (b *Book) forget(o *owner) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.roster.remove(o)
}

func (b *Book) owner(id string) *owner {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.roster.byID[id]
}

func (b *Book) ownerOf(r request) *owner {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.roster.byRequest[r]
}

func (b *Book) owned() []*owner {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.roster.byID))
}

func (b *Book) ownedIn(s session) []*owner {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.roster.bySession[s]))
}

func (b *Book) guardedCalls(principal string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.roster.guarded[principal]
}
