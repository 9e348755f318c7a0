package shop;

import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.annotation.Bean;

/** Sends one order through Spring Cloud Stream, and prints those that arrive, until it is killed. */
@SpringBootApplication
public class StreamShop {
  public static void main(String[] arguments) {
    SpringApplication.run(StreamShop.class, arguments).getBean(StreamBridge.class).send("orders", "paid");
  }

  @Bean
  Consumer<String> stock() {
    return order -> System.out.println("received " + order);
  }
}
