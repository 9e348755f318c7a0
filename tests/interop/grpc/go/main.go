// Usage: go-tour ENDPOINT [USER PASSWORD]. The tour of the gRPC protocol that ../../grpc_test.cpp describes.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	rmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"
	protocol "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func config(group string) *rmq.Config {
	keys := &credentials.SessionCredentials{}
	if len(os.Args) > 2 {
		keys.AccessKey, keys.AccessSecret = os.Args[2], os.Args[3]
	}
	return &rmq.Config{Endpoint: os.Args[1], ConsumerGroup: group, Credentials: keys}
}

func message(body string, changes ...func(*rmq.Message)) *rmq.Message {
	made := &rmq.Message{Topic: "orders", Body: []byte(body)}
	for _, change := range changes {
		change(made)
	}
	return made
}

func after(delay time.Duration) func(*rmq.Message) {
	return func(m *rmq.Message) { m.SetDelayTimestamp(time.Now().Add(delay)) }
}

func produce() rmq.Producer {
	verdicts := map[string]rmq.TransactionResolution{"checked commit": rmq.COMMIT, "checked rollback": rmq.ROLLBACK}
	checker := &rmq.TransactionChecker{Check: func(half *rmq.MessageView) rmq.TransactionResolution {
		return verdicts[string(half.GetBody())]
	}}
	producer := must(rmq.NewProducer(config(""), rmq.WithTopics("orders"), rmq.WithTransactionChecker(checker)))
	check(producer.Start())
	send := func(m *rmq.Message) *rmq.SendReceipt { return must(producer.Send(context.Background(), m))[0] }
	half := func(body string) rmq.Transaction {
		transaction := producer.BeginTransaction()
		must(producer.SendWithTransaction(context.Background(), message(body), transaction))
		return transaction
	}

	send(message("normal", func(m *rmq.Message) {
		m.SetTag("paid")
		m.SetKeys("k1", "k2")
		m.AddProperty("amount", "150")
		m.AddProperty("note", "订单")
	}))
	for _, body := range []string{"fifo 0", "fifo 1", "fifo 2"} {
		send(message(body, func(m *rmq.Message) { m.SetMessageGroup("customer") }))
	}
	send(message("poison", func(m *rmq.Message) { m.AddProperty("amount", "50") }))
	send(message("delayed", after(500*time.Millisecond)))
	must(producer.Recall(context.Background(), "orders", send(message("recalled", after(time.Hour))).RecallHandle))
	check(half("committed").Commit())
	check(half("rolled back").RollBack())
	half("checked commit")
	half("checked rollback")
	return producer
}

func consume(view *rmq.MessageView) rmq.ConsumerResult {
	body := string(view.GetBody())
	fmt.Println("pushed", body, view.GetDeliveryAttempt())
	if body == "poison" || (body == "fifo 0" && view.GetDeliveryAttempt() == 1) {
		return rmq.FAILURE
	}
	return rmq.SUCCESS
}

func receive(consumer rmq.SimpleConsumer) *rmq.MessageView {
	for {
		views, err := consumer.Receive(context.Background(), 1, time.Hour)
		if status, ok := rmq.AsErrRpcStatus(err); ok && status.GetCode() == int32(protocol.Code_MESSAGE_NOT_FOUND) {
			continue
		}
		view := must(views, err)[0]
		fmt.Println("simple", string(view.GetBody()), view.GetDeliveryAttempt(), *view.GetTag(),
			strings.Join(view.GetKeys(), ","), view.GetProperties()["note"])
		return view
	}
}

func main() {
	producer := produce()
	pushed := must(rmq.NewPushConsumer(config("pushed"),
		rmq.WithPushSubscriptionExpressions(map[string]*rmq.FilterExpression{"orders": rmq.SUB_ALL}),
		rmq.WithPushMessageListener(&rmq.FuncMessageListener{Consume: consume})))
	check(pushed.Start())

	large := rmq.NewFilterExpressionWithType("amount > 100", rmq.SQL92)
	simple := must(rmq.NewSimpleConsumer(config("simple"), rmq.WithSimpleAwaitDuration(5*time.Second),
		rmq.WithSimpleSubscriptionExpressions(map[string]*rmq.FilterExpression{"orders": large})))
	check(simple.Start())
	check(simple.ChangeInvisibleDuration(receive(simple), 100*time.Millisecond))
	check(simple.Ack(context.Background(), receive(simple)))

	for {
		if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), "finish")); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	check(simple.GracefulStop())
	check(pushed.GracefulStop())
	check(producer.GracefulStop())
}
