// Package web is a node's HTTP listener: metrics, health and readiness.
package web

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 128
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
)

// Options is what the routes show.
type Options struct {
	WriteMetrics func(io.Writer)
	// Ready says why the node cannot serve clients, if it cannot.
	Ready  func() error
	Logger *slog.Logger
}

// Serve answers on a listener until the result is closed.
func Serve(listener net.Listener, options Options) io.Closer {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		options.WriteMetrics(w)
	})
	routes.Handle("GET /healthz", probe(func() error { return nil }))
	routes.Handle("GET /readyz", probe(options.Ready))
	server := &http.Server{
		Handler:        routes,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		ErrorLog:       slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			options.Logger.Error("The HTTP listener has stopped", "error", err)
		}
	}()
	return server
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
