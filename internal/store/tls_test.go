package store_test

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

func TestTLSAndLogin(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	lender.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	want(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600), nil)

	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
		Username: "holdfast", Password: "hunter2",
		TLSConfig: &tls.Config{Certificates: lender.TLS.Certificates}, TLSTimeout: 60, AuthTimeout: 60,
	})
	want(t, err, nil)
	nats.Start()
	t.Cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}

	address := nats.Addr().String()
	want(t, storetest.Open(t, store.Options{URL: "tls://holdfast:hunter2@" + address, CAFile: ca}).Ready(), nil)
	for cause, o := range map[string]store.Options{
		"certificate":   {URL: "tls://holdfast:hunter2@" + address},
		"Authorization": {URL: "tls://holdfast:hunter3@" + address, CAFile: ca},
	} {
		if _, err := store.Open(t.Context(), o); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("want an error about the %s, got %v", cause, err)
		}
	}
}
