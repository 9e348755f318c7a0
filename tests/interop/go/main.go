// Command go-scenarios runs one scenario with RocketMQ's Go client, and exits 0 if the broker did what it expects.
//
// Usage: go-scenarios NAME_SERVER SCENARIO NAME
package main

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// It only ends a scenario that has failed already.
const patience = 2 * time.Minute

var (
	nameServer primitive.NsResolver
	name       string // Of the topic and the group.
	instances  int32
)

func main() {
	rlog.SetLogLevel("fatal")
	nameServer = primitive.NewPassthroughResolver([]string{os.Args[1]})
	name = os.Args[3]
	map[string]func(){
		"sends":        sends,
		"transactions": transactions,
		"signed":       signed,
		"retries":      retries,
		"orderly":      orderly,
		"broadcast":    broadcast,
	}[os.Args[2]]()
}

// Clients that share an instance name share a connection, and only the first of them is asked about transactions.
func instance() string { return fmt.Sprint(name, os.Getpid(), "-", atomic.AddInt32(&instances, 1)) }

func producerOptions(more ...producer.Option) []producer.Option {
	return append(more, producer.WithNsResolver(nameServer), producer.WithGroupName(name),
		producer.WithInstanceName(instance()), producer.WithSendMsgTimeout(patience))
}

func newProducer(options ...producer.Option) rocketmq.Producer {
	started := must(rocketmq.NewProducer(producerOptions(options...)...))
	check(started.Start())
	return started
}

func message(body string) *primitive.Message { return primitive.NewMessage(name, []byte(body)) }

// inbox is what a consumer has been given, failed or not.
type inbox struct {
	sync.Mutex
	messages []*primitive.MessageExt
	attempts []string
}

func always(*primitive.MessageExt) consumer.ConsumeResult { return consumer.ConsumeSuccess }

func subscribe(filter string, handle func(*primitive.MessageExt) consumer.ConsumeResult, options ...consumer.Option) *inbox {
	options = append(options, consumer.WithNsResolver(nameServer), consumer.WithGroupName(name), consumer.WithInstance(instance()))
	client := must(rocketmq.NewPushConsumer(options...))
	box := &inbox{}
	check(client.Subscribe(name, consumer.MessageSelector{Type: consumer.TAG, Expression: filter},
		func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			if concurrent, ok := primitive.GetConcurrentlyCtx(ctx); ok {
				concurrent.DelayLevelWhenNextConsume = 1
			}
			box.Lock()
			defer box.Unlock()
			box.messages = append(box.messages, messages[0])
			box.attempts = append(box.attempts, fmt.Sprint(string(messages[0].Body), " ", messages[0].ReconsumeTimes))
			return handle(messages[0]), nil
		}))
	check(client.Start())
	return box
}

// await returns each body with the count of its earlier attempts, in order, once there are that many.
func (box *inbox) await(count int) []string {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		box.Lock()
		attempts := append([]string{}, box.attempts...)
		box.Unlock()
		if len(attempts) >= count {
			return attempts
		}
	}
	panic(fmt.Sprint("waited in vain for ", count, " messages, and got ", box.attempts))
}

func (box *inbox) find(body string) *primitive.MessageExt {
	box.Lock()
	defer box.Unlock()
	for _, message := range box.messages {
		if string(message.Body) == body {
			return message
		}
	}
	panic("no message " + body)
}

func sorted(texts []string) []string {
	sort.Strings(texts)
	return texts
}

func expect(what string, actual, expected any) {
	if !reflect.DeepEqual(actual, expected) {
		panic(fmt.Sprint(what, ": expected ", expected, ", but got ", actual))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
