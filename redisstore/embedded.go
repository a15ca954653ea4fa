package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/alicebob/miniredis/v2"
	"github.com/gofrs/flock"
	"github.com/redis/go-redis/v9"
)

// embeddedLimit is the most tasks that the embedded store holds. It sorts a set
// anew for every range query, and so slows down as it fills.
const embeddedLimit = 30_000

// ErrInUse means that another process has the embedded store open.
var ErrInUse = errors.New("another gateway is using")

// Open returns the embedded store, with its journal in dir. One process at a
// time may have it open.
func Open(ctx context.Context, dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if ok, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	} else if !ok {
		return nil, fmt.Errorf("data_dir: %w %s. Stop it first; only Redis can be shared", ErrInUse, dir)
	}

	server := miniredis.NewMiniRedis()
	client := redis.NewClient(&redis.Options{
		// Never dialled. The default, localhost, would make go-redis ask the resolver.
		Addr:   "127.0.0.1:0",
		Dialer: func(context.Context, string, string) (net.Conn, error) { return dial(server) },
		// Nothing is lost in memory, and a command given up on could be applied
		// without reaching the journal.
		ReadTimeout: -2, WriteTimeout: -2, MaxRetries: -1, DisableIdentity: true, Protocol: 2,
	})
	s := &Store{client: client, closers: []func() error{lock.Unlock, func() error { server.Close(); return nil }, client.Close}}
	s.room.limit = embeddedLimit

	journal, err := openJournal(filepath.Join(dir, "journal.jsonl"), func(l []*line) error { return s.restore(ctx, l) })
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	// A snapshot reads through a store without the journal, whose lock it must not need.
	journal.snapshot = func(w io.Writer) error {
		_, err := (&Store{client: client}).Export(context.Background(), w)
		return err
	}
	s.journal, s.closers = journal, append(s.closers, journal.close)
	return s, nil
}

func (s *Store) restore(ctx context.Context, lines []*line) error {
	r := restorer{store: s}
	for _, l := range lines {
		if err := r.add(ctx, l); err != nil {
			return err
		}
	}
	return r.flush(ctx)
}

// dial connects in memory, so that the embedded store opens no port.
func dial(server *miniredis.Miniredis) (net.Conn, error) {
	pipe, err := server.Dial()
	if err != nil {
		return nil, err
	}
	c := &queuedConn{Conn: pipe, queue: make(chan []byte, 1024), closed: make(chan struct{})}
	go c.forward()
	return c, nil
}

// queuedConn gives a net.Pipe the send buffer of a socket. Without one, a long
// pipeline deadlocks: the client is still writing when the server must reply.
type queuedConn struct {
	net.Conn
	queue   chan []byte
	closed  chan struct{}
	closing sync.Once
}

func (c *queuedConn) Write(p []byte) (int, error) {
	select {
	case c.queue <- bytes.Clone(p):
		return len(p), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *queuedConn) forward() {
	defer c.Close()
	for {
		select {
		case p := <-c.queue:
			if _, err := c.Conn.Write(p); err != nil {
				return
			}
		case <-c.closed:
			return
		}
	}
}

func (c *queuedConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
