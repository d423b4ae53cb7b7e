package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"uuid"
)

// partSize stays under NATS's default limit of 1 MiB a message, even in Base64.
const partSize = 512 << 10

var errCorrupt = errors.New("the store holds a message that holdfast did not write")

// A label heads every stored message.
type label struct {
	ID     uuid.UUID // of this write: how a writer knows its own after a lost acknowledgement
	Origin uuid.UUID // the ID of a log's first write: tells it from an expired log of the same name
	First  uint64    // the Seq of the first item, in a log
	Items  uint32    // none in a deleted row
	Parts  uint32    // if any, the body is in these and not behind the label
}

// A parcel is one atomic write: a list of byte strings of any size.
type parcel struct {
	label
	body     []byte // each item behind its length
	position uint64 // in the stream, once stored
}

func newParcel(items ...[]byte) parcel {
	var body []byte
	for _, item := range items {
		body = append(binary.AppendUvarint(body, uint64(len(item))), item...)
	}
	p := parcel{body: body}
	p.ID, p.Items = uuid.New(), uint32(len(items)) //nolint:gosec // far fewer fit in memory
	if len(body) > partSize {
		p.Parts = uint32((len(body) + partSize - 1) / partSize) //nolint:gosec // likewise
	}
	return p
}

func (p parcel) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, p.label) // a label has a fixed size
	if p.Parts > 0 {
		return data
	}
	return append(data, p.body...)
}

func decodeParcel(data []byte, position uint64) (parcel, error) {
	p := parcel{position: position}
	n, err := binary.Decode(data, binary.BigEndian, &p.label)
	if err != nil {
		return parcel{}, errCorrupt
	}
	p.body = data[n:]
	return p, nil
}

// lastSeq is the Seq of the last item, in a log.
func (p parcel) lastSeq() uint64 { return p.First + uint64(p.Items) - 1 }

func (sh *shelf) partSubject(p parcel, part string) string {
	return sh.prefix + ".part." + p.ID.String() + "." + part
}

// storeParts comes before the parcel's own message, which makes them count.
func (sh *shelf) storeParts(ctx context.Context, p parcel, ttl time.Duration) error {
	if p.Parts == 0 {
		return nil
	}
	if ttl > 0 {
		ttl += time.Minute
	}
	n := 0
	for part := range slices.Chunk(p.body, partSize) {
		err := sh.persist(ctx, func(ctx context.Context) error {
			_, err := sh.publish(ctx, sh.partSubject(p, strconv.Itoa(n)), part, ttl)
			return err
		})
		if err != nil {
			return err
		}
		n++
	}
	return nil
}

// dropParts frees the room that a parcel's parts take. A failure only wastes it.
func (sh *shelf) dropParts(ctx context.Context, p parcel) {
	if p.Parts > 0 {
		_ = sh.purge(context.WithoutCancel(ctx), sh.partSubject(p, "*"))
	}
}

// unpack returns a parcel's items, or ErrNotFound if its parts are gone.
func (sh *shelf) unpack(ctx context.Context, p parcel) ([][]byte, error) {
	body := p.body
	if p.Parts > 0 {
		body = make([]byte, 0, min(int64(p.Parts)*partSize, sh.config.MaxBytes))
	}
	for n := range int(p.Parts) {
		part, _, err := sh.get(ctx, query{LastOn: sh.partSubject(p, strconv.Itoa(n))})
		if err != nil {
			return nil, err
		}
		body = append(body, part...)
	}
	var items [][]byte
	for len(body) > 0 {
		size, n := binary.Uvarint(body)
		if n <= 0 || size > uint64(len(body[n:])) {
			return nil, errCorrupt
		}
		body = body[n:]
		items, body = append(items, body[:size:size]), body[size:]
	}
	if len(items) != int(p.Items) {
		return nil, fmt.Errorf("%w: it has %d of %d items", errCorrupt, len(items), p.Items)
	}
	return items, nil
}
