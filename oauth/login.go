package oauth

import (
	"context"
	"encoding/json/v2"
	"fmt"
)

const loginFormat = 1

// A login is all that is stored for one principal and server.
type login struct {
	Format  int      `json:"format"`
	Grant   grant    `json:"grant,omitzero"`
	Wanted  []string `json:"wanted,omitzero"` // scopes that the server has demanded since
	Pending *pending `json:"pending,omitzero"`
}

// load reads the stored login, which is empty if there is none.
func (c *Credentials) load(ctx context.Context) (*login, error) {
	data, err := c.config.Store.Load(ctx, c.key)
	if err != nil {
		return nil, fmt.Errorf("oauth: reading the stored login: %w", err)
	}
	l := &login{}
	if data == nil {
		return l, nil
	}
	err = json.Unmarshal(data, l)
	if l.Format > loginFormat {
		return nil, stepStore.fail(ErrUnsupported, "a newer holdfast wrote it; upgrade, or log out")
	}
	if err != nil {
		return nil, stepStore.fail(ErrMalformed, "it is damaged; log out, then in again")
	}
	return l, nil
}

// save stores l, and hands out its token from then on. The caller holds the lock.
func (c *Credentials) save(ctx context.Context, l *login) error {
	l.Format = loginFormat
	data, err := json.Marshal(l)
	if err != nil {
		return stepStore.fail(ErrMalformed, "it holds text that is not UTF-8")
	}
	if err := c.config.Store.Save(ctx, c.key, data); err != nil {
		return fmt.Errorf("oauth: storing the login: %w", err)
	}
	c.cache.set(l.Grant, nil)
	return nil
}

// update runs change on the stored login while nobody else can.
func (c *Credentials) update(ctx context.Context, change func(*login) error) error {
	return c.inTurn(ctx, func() error { return c.updateInTurn(ctx, change) })
}

func (c *Credentials) updateInTurn(ctx context.Context, change func(*login) error) error {
	return c.locked(ctx, func() error {
		l, err := c.load(ctx)
		if err != nil {
			return err
		}
		return change(l)
	})
}

func (c *Credentials) inTurn(ctx context.Context, work func() error) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	return work()
}

func (c *Credentials) locked(ctx context.Context, work func() error) error {
	unlock, err := c.config.Store.Lock(ctx, c.key)
	if err != nil {
		return fmt.Errorf("oauth: locking the stored login: %w", err)
	}
	defer unlock()
	return work()
}

// Logout forgets the login, ends the operations that use its token, and asks
// the issuer to revoke it. Other processes that share the [Store] notice at
// their first request after five seconds.
func (c *Credentials) Logout(ctx context.Context) error {
	return c.inTurn(ctx, func() error {
		return c.locked(ctx, func() error { return c.forget(ctx) })
	})
}

func (c *Credentials) forget(ctx context.Context) error {
	l, unreadable := c.load(ctx) // one that cannot be read can still be deleted
	if err := c.config.Store.Delete(ctx, c.key); err != nil {
		return fmt.Errorf("oauth: deleting the stored login: %w", err)
	}
	c.cache.set(grant{}, nil)
	if unreadable == nil {
		c.revoke(ctx, l.Grant)
	}
	return nil
}
