package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/holdfast-mcp/holdfast/internal/rawio"
)

// listen opens the TCP port, and settles what follows from its address.
func (d *daemon) listen() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:7411: %w", err)
	}
	public := !address.IP.IsLoopback()
	if public && d.NoAuth {
		return nil, fmt.Errorf("--no-auth would let anyone who can reach %s run your tools; use it with --listen 127.0.0.1:%d", d.Listen, address.Port)
	}
	secure, err := d.tlsConfig()
	if err != nil {
		return nil, err
	}

	var port net.Listener
	if port, err = net.ListenTCP("tcp", address); err != nil {
		if cause, ok := errors.AsType[*os.SyscallError](err); ok {
			err = cause.Err
		}
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen", d.Listen, err)
	}
	port = rawio.Listener(port)
	if len(d.Command) > 0 {
		if d.Dir, err = d.Dir.Sub(port.Addr().String()); err != nil {
			return nil, errors.Join(err, port.Close())
		}
	}
	if secure != nil {
		d.url = "https://" + port.Addr().String()
		return tls.NewListener(port, secure), nil
	}
	if public {
		d.Logger.Warn("tokens and results cross the network unencrypted; give --tls-cert and --tls-key, unless a proxy ends TLS")
	}
	d.url = "http://" + port.Addr().String()
	return port, nil
}

func (d *daemon) tlsConfig() (*tls.Config, error) {
	if d.CertFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(d.CertFile, d.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, nil
}
