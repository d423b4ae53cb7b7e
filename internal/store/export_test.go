package store

import "context"

// Expire does to a log at once what the retention time would.
func (l *Log) Expire(ctx context.Context) error { return l.store.logs.purge(ctx, l.subject()) }
