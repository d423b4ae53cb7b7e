package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/auth"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/survivor"
	"github.com/holdfast-mcp/holdfast/internal/telemetry"
	"github.com/holdfast-mcp/holdfast/pool"
)

// readsConfig is false for `serve -- COMMAND`, unless that names a file for its settings.
func (d *daemon) readsConfig() bool { return len(d.Command) == 0 || d.ConfigPath != "" }

func (d *daemon) load() (*config.Config, error) {
	if !d.readsConfig() {
		return &config.Config{}, nil
	}
	return config.Load(d.ConfigPath)
}

func (d *daemon) followConfig(ctx context.Context) {
	err := config.Watch(ctx, d.ConfigPath, func(next *config.Config, err error) { _ = d.update(next, err) })
	if err != nil && ctx.Err() == nil {
		d.Logger.Warn("edits of the config will need a restart", "error", err)
	}
}

// Reload implements [api.Daemon].
func (d *daemon) Reload() error { return d.update(d.load()) }

// update takes a new reading of the config file. If it is broken, the last good one stays.
func (d *daemon) update(next *config.Config, err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		err = d.apply(next)
	}
	if err != nil && fmt.Sprint(err) != fmt.Sprint(d.configError) {
		d.Logger.Error("the config is broken, so the last good one stays", "error", err)
	} else if err == nil && d.configError != nil {
		d.Logger.Info("the config is good again")
	}
	d.configError = err
	return err
}

// apply makes c the config in use, or changes nothing. Once the doors are open, d.mu is held.
func (d *daemon) apply(c *config.Config) error {
	if d.needsTokens() {
		if c.TokenError != nil {
			return c.TokenError
		}
		if err := d.auth.Update(d.access(c)); err != nil {
			return fmt.Errorf("%s: %w", c.Path, err)
		}
	}
	settings := gateway.Config{
		Servers:      d.mark(c.Served(d.self)...),
		Hosts:        c.Hosts,
		TaskAfter:    c.TaskAfter,
		DrainTimeout: c.DrainTimeout,
		ToolSearch:   c.ToolSearch,
		Limits: gateway.Limits{
			Sessions:             c.Limits.Sessions,
			SessionsPerPrincipal: c.Limits.SessionsPerPrincipal,
			SessionIdle:          c.Limits.SessionIdle,
			MessageBytes:         c.Limits.MessageBytes,
			Processes:            c.Limits.Processes,
			CallsInFlight:        c.Limits.CallsInFlight,
			CallsPerSecond:       c.Limits.CallsPerSecond,
			StreamBytes:          c.Limits.StreamBytes,
		},
	}
	if len(d.Command) > 0 {
		settings.Servers, settings.Single = d.mark(c.Single(d.Command, d.self)), true
	}
	if err := d.gateway.Apply(settings); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	d.recorder.SetDetail(telemetry.Detail(c.Audit))
	d.config = c
	d.furnish()
	for _, warning := range c.Warnings {
		d.Logger.Warn(warning)
	}
	return nil
}

// mark labels the servers' processes, so that a check can find those that escape.
func (d *daemon) mark(servers ...pool.Server) []pool.Server {
	for i, server := range servers {
		if server.Command != "" {
			servers[i].Env = append(slices.Clip(server.Env), survivor.Mark(string(d.Dir), server.Name))
		}
	}
	return servers
}

func (d *daemon) access(c *config.Config) auth.Config {
	access := auth.Config{Principals: map[string]auth.Entry{}, OwnerToken: d.ownerToken}
	for name, principal := range c.Principals {
		access.Principals[name] = auth.Entry(principal)
	}
	if c.OIDC != nil {
		access.OIDC = auth.OIDC(*c.OIDC)
	}
	return access
}
