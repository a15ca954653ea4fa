package handlers

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
)

// timeBody limits the time for every body, also one that no handler reads:
// net/http would wait for the rest of that for ever.
func (s *Server) timeBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().ContentLength != 0 {
			setReadDeadline(c.Response(), time.Now().Add(s.config.Limits.BodyTimeout))
		}
		return next(c)
	}
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // a server without deadlines has no sockets
}

// stream is a body that may take any time, for as long as it keeps coming.
type stream struct {
	body     io.Reader
	reply    http.ResponseWriter
	patience time.Duration
	stalled  atomic.Bool
}

func (s *Server) streamBody(c echo.Context) *stream {
	// Not Echo's own writer, which is pooled: a transport may read after the handler ends.
	return &stream{body: c.Request().Body, reply: c.Response().Writer, patience: s.config.Limits.BodyTimeout}
}

func (s *stream) Read(p []byte) (int, error) {
	setReadDeadline(s.reply, time.Now().Add(s.patience))
	n, err := s.body.Read(p)
	if errors.Is(err, io.EOF) {
		setReadDeadline(s.reply, time.Time{})
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		s.stalled.Store(true)
	}
	return n, err
}
