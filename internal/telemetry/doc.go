// Package telemetry shows what happened: Prometheus metrics, OpenTelemetry traces,
// the audit log, and the recent calls that the dashboard lists.
//
// Nothing here makes a call wait. Whatever writes to a disk, a pipe or a collector
// has a bounded queue before it, and counts what it has to drop.
package telemetry
