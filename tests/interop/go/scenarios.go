package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

var background = context.Background()

func sends() {
	sender := newProducer()
	tagged := func(body string) *primitive.Message { return message(body).WithTag("付款") }
	full := tagged("sync").WithKeys([]string{"k1", "k2"})
	full.WithProperty("note", "a \"quoted\"\nline")
	sent := must(sender.SendSync(background, full))
	must(sender.SendSync(background, message("filtered").WithTag("other")))

	answered := make(chan error)
	check(sender.SendAsync(background, func(_ context.Context, _ *primitive.SendResult, err error) { answered <- err }, tagged("async")))
	check(<-answered)
	check(sender.SendOneWay(background, tagged("one-way")))
	must(sender.SendSync(background, tagged("batch 1"), tagged("batch 2")))
	large := strings.Repeat("large ", 2000)
	must(sender.SendSync(background, tagged(large)))
	start := time.Now()
	must(sender.SendSync(background, tagged("delayed").WithDelayTimeLevel(1)))

	box := subscribe("付款", always)
	expect("the bodies", sorted(box.await(7)),
		[]string{"async 0", "batch 1 0", "batch 2 0", "delayed 0", large + " 0", "one-way 0", "sync 0"})
	got := box.find("sync")
	expect("its attributes", []string{got.Topic, got.GetTags(), got.GetKeys(), got.GetProperty("note"), got.MsgId},
		[]string{name, "付款", "k1 k2", "a \"quoted\"\nline", sent.MsgID})
	expect("the delayed one is early", box.find("delayed").StoreTimestamp < start.UnixMilli()+1000, false)
}

// scripted takes each body for what the local transaction says, and then what a check is told.
type scripted struct{}

var verdicts = map[string]primitive.LocalTransactionState{
	"commit": primitive.CommitMessageState, "rollback": primitive.RollbackMessageState, "unknown": primitive.UnknowState,
}

func (scripted) ExecuteLocalTransaction(message *primitive.Message) primitive.LocalTransactionState {
	return verdicts[strings.Fields(string(message.Body))[0]]
}

func (scripted) CheckLocalTransaction(message *primitive.MessageExt) primitive.LocalTransactionState {
	steps := strings.Fields(string(message.Body))
	return verdicts[steps[len(steps)-1]]
}

func transactions() {
	sender := must(rocketmq.NewTransactionProducer(scripted{}, producerOptions()...))
	check(sender.Start())
	for _, body := range []string{"rollback", "unknown rollback", "commit", "unknown commit"} {
		must(sender.SendMessageInTransaction(background, message(body)))
	}
	expect("the bodies", sorted(subscribe("*", always).await(2)), []string{"commit 0", "unknown commit 0"})
}

func retries() {
	sender := newProducer()
	for _, body := range []string{"flaky", "poison"} {
		must(sender.SendSync(background, message(body)))
	}
	box := subscribe("*", func(message *primitive.MessageExt) consumer.ConsumeResult {
		if string(message.Body) == "poison" || string(message.Body) == "flaky" && message.ReconsumeTimes == 0 {
			return consumer.ConsumeRetryLater
		}
		return consumer.ConsumeSuccess
	}, consumer.WithMaxReconsumeTimes(2))
	// The test sends an empty body once it has seen the dead letter.
	expect("the attempts", sorted(box.await(6)), []string{" 0", "flaky 0", "flaky 1", "poison 0", "poison 1", "poison 2"})
}

func orderly() {
	sender := newProducer(producer.WithQueueSelector(producer.NewHashQueueSelector()))
	var expected []string
	for number := 0; number < 20; number++ {
		must(sender.SendSync(background, message(fmt.Sprint(number)).WithShardingKey("one")))
		expected = append(expected, fmt.Sprint(number, " 0"))
		if number == 5 {
			expected = append(expected, "5 1")
		}
	}
	box := subscribe("*", func(message *primitive.MessageExt) consumer.ConsumeResult {
		if string(message.Body) == "5" && message.ReconsumeTimes == 0 {
			return consumer.SuspendCurrentQueueAMoment
		}
		return consumer.ConsumeSuccess
	}, consumer.WithConsumerOrder(true))
	expect("the order", box.await(len(expected)), expected)
}

func broadcast() {
	must(newProducer().SendSync(background, message("for all")))
	for count := 0; count < 2; count++ {
		box := subscribe("*", always, consumer.WithConsumerModel(consumer.BroadCasting),
			consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
		expect("what each gets", box.await(1), []string{"for all 0"})
	}
}

func signed() {
	shop := primitive.Credentials{AccessKey: "shop", SecretKey: "shop's 密码", SecurityToken: "token"}
	sender := newProducer(producer.WithCredentials(shop))
	must(sender.SendSync(background, message("plain")))
	check(sender.SendOneWay(background, message("one-way")))
	_, refusal := sender.SendSync(background, primitive.NewMessage("rival", []byte("x")))
	expect("a refusal", strings.Contains(fmt.Sprint(refusal), "lacks the send right"), true)
	_, refusal = newProducer(producer.WithCredentials(primitive.Credentials{AccessKey: "shop", SecretKey: "wrong"})).
		SendSync(background, message("forged"))
	expect("a refusal", refusal != nil, true)
	box := subscribe("*", always, consumer.WithCredentials(shop))
	expect("the bodies", sorted(box.await(2)), []string{"one-way 0", "plain 0"})
}
