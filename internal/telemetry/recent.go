package telemetry

import (
	"slices"
	"sync"
	"time"
)

const (
	recentCalls   = 10_000
	recentUnknown = 1_000
)

// recent keeps the latest calls. The ones that may have run have a ring of their own, so that a busy night does not push them out.
type recent struct {
	history func() []Record // the calls of earlier runs

	mu              sync.Mutex // guards the rest
	others, unknown ring
	latest          time.Time
}

// add first moves the record's time past that of every other, so that a time says what a reader has seen.
func (r *recent) add(record *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !record.Time.After(r.latest) {
		record.Time = r.latest.Add(time.Nanosecond)
	}
	r.latest = record.Time
	if record.mayHaveRun() {
		r.unknown.add(record, recentUnknown)
	} else {
		r.others.add(record, recentCalls)
	}
}

func (r *recent) list(after time.Time, keep func(*Record) bool) []Record {
	past := ring{records: r.history()}
	found := past.appendAfter(nil, after, keep)
	r.mu.Lock()
	found = r.others.appendAfter(found, after, keep)
	found = r.unknown.appendAfter(found, after, keep)
	r.mu.Unlock()

	slices.SortFunc(found, func(a, b Record) int { return b.Time.Compare(a.Time) })
	room := map[bool]int{true: recentUnknown, false: recentCalls}
	found = slices.DeleteFunc(found, func(record Record) bool {
		room[record.mayHaveRun()]--
		return room[record.mayHaveRun()] < 0
	})
	slices.Reverse(found)
	return found
}

// A ring holds records in the order of their times.
type ring struct {
	records []Record
	oldest  int
}

func (r *ring) add(record *Record, size int) {
	if len(r.records) < size {
		r.records = append(r.records, *record)
		return
	}
	r.records[r.oldest] = *record
	r.oldest = (r.oldest + 1) % size
}

// appendAfter looks at no more records than are new.
func (r *ring) appendAfter(found []Record, after time.Time, keep func(*Record) bool) []Record {
	for i := range slices.Backward(r.records) {
		record := &r.records[(r.oldest+i)%len(r.records)]
		if !record.Time.After(after) {
			break
		}
		if keep(record) {
			found = append(found, *record)
		}
	}
	return found
}
