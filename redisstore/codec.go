package redisstore

import (
	"bytes"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/gateway/gateway/internal/task"
)

// Records are CBOR with integer keys: about a third of the size of JSON.
var (
	// Text from upstreams is stored as it came, valid UTF-8 or not.
	decoder, _      = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
	decompressor, _ = zstd.NewReader(nil)
)

// The compressor makes a channel on first use, which must not be in a synctest
// bubble: it would belong to that bubble, and crash the next.
func init() { compressor.EncodeAll([]byte{0}, nil) }

// encode is for this package's own record types, which always encode.
func encode[T any](record *T) []byte {
	data, err := cbor.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", record, err))
	}
	return data
}

func decodeTask(id task.ID, data []byte) (*task.Task, error) {
	t := &task.Task{ID: id}
	if err := decoder.Unmarshal(data, t); err != nil {
		return nil, fmt.Errorf("decode task %s: %w", id, err)
	}
	for _, d := range t.Outbox {
		d.Event.Task.ID = id
	}
	return t, nil
}

// outcomeHeader precedes one zstd frame. The frame holds the reply, followed by
// the result unless that is a part of the reply.
type outcomeHeader struct {
	ReplySize   int    `cbor:"1,keyasint"`
	ResultAt    int    `cbor:"2,keyasint,omitzero"`
	ResultSize  int    `cbor:"3,keyasint,omitzero"`
	ContentType string `cbor:"4,keyasint,omitzero"`
}

func packOutcome(o *task.Outcome) []byte {
	if o == nil {
		return nil
	}
	plain := o.Reply
	at := bytes.Index(plain, o.Result)
	if at < 0 {
		at, plain = len(plain), bytes.Join([][]byte{plain, o.Result}, nil)
	}
	header := encode(&outcomeHeader{len(o.Reply), at, len(o.Result), o.ContentType})
	packed := append(make([]byte, 0, len(header)+len(plain)*5/8+64), header...)
	return compressor.EncodeAll(plain, packed)
}

func unpackOutcome(packed []byte) (*task.Outcome, error) {
	var h outcomeHeader
	frame, err := decoder.UnmarshalFirst(packed, &h)
	if err != nil {
		return nil, fmt.Errorf("decode outcome: %w", err)
	}
	plain, err := decompressor.DecodeAll(frame, nil)
	if err != nil {
		return nil, fmt.Errorf("decompress outcome: %w", err)
	}
	if min(h.ReplySize, h.ResultAt, h.ResultSize) < 0 || max(h.ReplySize, h.ResultAt) > len(plain) || h.ResultSize > len(plain)-h.ResultAt {
		return nil, fmt.Errorf("decode outcome: header %+v does not fit %d bytes", h, len(plain))
	}
	o := &task.Outcome{Reply: plain[:h.ReplySize], ContentType: h.ContentType}
	if h.ResultSize > 0 {
		o.Result = plain[h.ResultAt:][:h.ResultSize]
	}
	return o, nil
}
