package store

import (
	"context"
	"encoding/json/v2"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxReaders keeps a crowd of followers out of the queue of NATS's API,
	// which drops every request in it once there are 10,000. It is small because
	// a read that timed out stays in that queue, ahead of the lease's own.
	maxReaders = 24

	batchMessages = 2048
	batchBytes    = 2 << 20
)

// A query asks JetStream for messages. Reading this way needs no consumers,
// which are limited in number and slow to create in a cluster.
type query struct {
	LastOn   string `json:"last_by_subj,omitzero"`
	NextOn   string `json:"next_by_subj,omitzero"`
	From     uint64 `json:"seq,omitzero"`
	Batch    int    `json:"batch,omitzero"`
	MaxBytes int    `json:"max_bytes,omitzero"`
}

// get asks the stream's leader, because any other node's answer may be stale.
func (sh *shelf) get(ctx context.Context, q query) (data []byte, position uint64, err error) {
	request, err := json.Marshal(q)
	if err != nil {
		return nil, 0, err
	}
	err = sh.persist(ctx, func(ctx context.Context) error {
		select {
		case sh.readers <- struct{}{}:
			defer func() { <-sh.readers }()
		case <-ctx.Done():
			return transientError{ctx.Err()}
		}
		reply, err := sh.conn.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+sh.config.Name, request)
		if err != nil {
			return transientError{err}
		}
		var answer struct {
			Error   *jetstream.APIError `json:"error"`
			Message struct {
				Data     []byte `json:"data"`
				Position uint64 `json:"seq"`
			} `json:"message"`
		}
		switch err := json.Unmarshal(reply.Data, &answer); {
		case err != nil:
			return transientError{err}
		case answer.Error == nil:
			data, position = answer.Message.Data, answer.Message.Position
			return nil
		case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
			return ErrNotFound
		}
		return transientError{answer.Error}
	})
	return data, position, err
}

func (sh *shelf) getParcel(ctx context.Context, q query) (parcel, error) {
	data, position, err := sh.get(ctx, q)
	if err != nil {
		return parcel{}, err
	}
	return decodeParcel(data, position)
}

func (sh *shelf) last(ctx context.Context, subject string) (parcel, error) {
	return sh.getParcel(ctx, query{LastOn: subject})
}

func (sh *shelf) next(ctx context.Context, subject string, after uint64) (parcel, error) {
	return sh.getParcel(ctx, query{NextOn: subject, From: after + 1})
}

// several returns at least one of the parcels that follow a position, in order.
// Any node may serve a log in bulk, since a stale copy lacks only its end.
func (sh *shelf) several(ctx context.Context, subject string, after uint64) ([]parcel, error) {
	if parcels := sh.batch(ctx, subject, after); len(parcels) > 0 {
		return parcels, nil
	}
	p, err := sh.next(ctx, subject, after)
	return []parcel{p}, err
}

// batch returns what one node sends without a gap, which may be nothing.
func (sh *shelf) batch(ctx context.Context, subject string, after uint64) (parcels []parcel) {
	if err := sh.node.enter(); err != nil {
		return nil
	}
	defer sh.node.leave()
	ctx, cancel := context.WithTimeout(ctx, sh.attempt)
	defer cancel()
	inbox, err := sh.conn.SubscribeSync(sh.conn.NewInbox())
	if err != nil {
		return nil
	}
	defer inbox.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	request, err := json.Marshal(query{NextOn: subject, From: after + 1, Batch: batchMessages, MaxBytes: batchBytes})
	if err != nil || sh.conn.PublishRequest("$JS.API.DIRECT.GET."+sh.config.Name, inbox.Subject, request) != nil {
		return nil
	}
	for previous := "0"; ; {
		m, err := inbox.NextMsgWithContext(ctx)
		if err != nil || len(m.Data) == 0 || m.Header.Get(jetstream.LastSequenceHeader) != previous {
			return parcels
		}
		previous = m.Header.Get(jetstream.SequenceHeader)
		position, positionErr := strconv.ParseUint(previous, 10, 64)
		p, err := decodeParcel(m.Data, position)
		if errors.Join(positionErr, err) != nil {
			return parcels
		}
		parcels = append(parcels, p)
	}
}
