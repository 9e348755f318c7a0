#include "proto/net/stream.hpp"

#include <fcntl.h>
#include <openssl/sha.h>

#include <algorithm>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "proto/net/dialler.hpp"

namespace halfmq::net {
namespace {

namespace asio = boost::asio;
namespace ssl = asio::ssl;
using boost::system::error_code;

constexpr char kHandshakeRecord = 0x16;

Tls new_context(ssl::context::method method) {
  auto context = std::make_shared<ssl::context>(method);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  return context;
}

template <class Load>
void load(const std::string& what, const std::string& file, Load from) {
  try {
    from(file);
  } catch (const boost::system::system_error& error) {
    const std::string cause = ::access(file.c_str(), R_OK) == 0 ? error.code().message() : std::strerror(errno);
    throw std::runtime_error("cannot use the TLS " + what + " " + file + ": " + cause);
  }
}

using SharedKey = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

int key_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

// Returns the key's size.
unsigned copy_key(SSL* session, unsigned char* out) {
  const auto& key = *static_cast<const SharedKey*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(session), key_slot()));
  return static_cast<unsigned>(std::ranges::copy(key, out).out - out);
}

}  // namespace

Tls shared_key_tls(std::string_view secret) {
  struct Keyed {
    ssl::context context{ssl::context::tlsv13};
    SharedKey key{};
  };
  const auto keyed = std::make_shared<Keyed>();
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), keyed->key.data());
  SSL_CTX* context = keyed->context.native_handle();
  SSL_CTX_set_ex_data(context, key_slot(), &keyed->key);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");  // The key is bound to SHA-256.
  SSL_CTX_set_num_tickets(context, 0);
  // No authority is trusted, so a server that offers a certificate in place of the key is refused.
  keyed->context.set_verify_mode(ssl::verify_peer);
  SSL_CTX_set_psk_server_callback(
      context, [](SSL* session, const char*, unsigned char* key, unsigned) { return copy_key(session, key); });
  SSL_CTX_set_psk_client_callback(
      context, [](SSL* session, const char*, char* identity, unsigned, unsigned char* key, unsigned) {
        std::ranges::copy("halfmq", identity);
        return copy_key(session, key);
      });
  return {keyed, &keyed->context};
}

Tls server_tls(const std::string& certificate_chain, const std::string& key) {
  Tls tls = new_context(ssl::context::tls_server);
  tls->set_password_callback([](std::size_t, auto) { return std::string(); });  // Never prompt for a passphrase.
  load("certificate", certificate_chain, [&](const auto& file) { tls->use_certificate_chain_file(file); });
  load("key", key, [&](const auto& file) { tls->use_private_key_file(file, ssl::context::pem); });
  if (SSL_CTX_check_private_key(tls->native_handle()) != 1)
    throw std::runtime_error("the TLS key " + key + " is not that of the certificate");
  return tls;
}

std::chrono::sys_seconds expiry_of(const Tls& tls) {
  std::tm expiry{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(tls->native_handle())), &expiry);
  return std::chrono::sys_seconds(std::chrono::seconds(::timegm(&expiry)));
}

Tls self_signed_tls() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                                EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  if (!key || !certificate) throw std::runtime_error("cannot make a TLS key");
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
  X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(made), 3650, 0, nullptr);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("HalfMQ"), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  X509_set_pubkey(made, key.get());
  X509_sign(made, key.get(), EVP_sha256());

  Tls tls = new_context(ssl::context::tls_server);
  if (SSL_CTX_use_cert_and_key(tls->native_handle(), made, key.get(), nullptr, 1) != 1)
    throw std::runtime_error("cannot make a TLS certificate");
  return tls;
}

void offer_http2(const Tls& tls) {
  const auto choose = [](SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                         unsigned offered_size, void*) {
    static constexpr std::array<unsigned char, 3> kHttp2{2, 'h', '2'};
    unsigned char* common = nullptr;
    if (SSL_select_next_proto(&common, size, kHttp2.data(), kHttp2.size(), offered, offered_size) !=
        OPENSSL_NPN_NEGOTIATED)
      return SSL_TLSEXT_ERR_NOACK;
    *chosen = common;
    return SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(tls->native_handle(), choose, nullptr);
}

Tls client_tls(const std::string& authorities) {
  Tls tls = new_context(ssl::context::tls_client);
  tls->set_verify_mode(ssl::verify_peer);
  authorities.empty() ? tls->set_default_verify_paths()
                      : load("authorities in", authorities, [&](const auto& file) { tls->load_verify_file(file); });
  return tls;
}

struct Stream::Secured : ssl::stream<asio::ip::tcp::socket&> {
  using stream::stream;
};

Stream::Stream(asio::ip::tcp::socket socket) : socket_(std::move(socket)) {}
Stream::~Stream() = default;

void Stream::accept(const Tls& tls, Done done) {
  socket_.async_receive(asio::buffer(&first_byte_, 1), asio::socket_base::message_peek,
                        [this, tls, done = std::move(done)](error_code error, std::size_t) {
                          if (error || first_byte_ != kHandshakeRecord) return done(error, 0);
                          secured_ = std::make_unique<Secured>(socket_, *tls);
                          secured_->set_verify_mode(ssl::verify_none);  // No client has a certificate.
                          secured_->async_handshake(ssl::stream_base::server,
                                                    [done](error_code failure) { done(failure, 0); });
                        });
}

void Stream::connect(const wire::Endpoint& server, const Tls& tls, Done done, std::size_t turn) {
  const auto connected = [this, host = server.host, tls, done](error_code error, asio::ip::tcp::socket* socket) {
    if (error || is_closed_) return done(error ? error : asio::error::operation_aborted, 0);
    socket_ = std::move(*socket);
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), error);  // The first read will report any error.
    // A child process that kept the socket would hide this one's death from the server.
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    if (!tls) return done({}, 0);
    secure(tls, host, done);
  };
  const auto dial = [this, connected, turn](std::vector<asio::ip::tcp::endpoint> addresses) {
    std::ranges::rotate(addresses, addresses.begin() + static_cast<std::ptrdiff_t>(turn % addresses.size()));
    const auto dialler = std::make_shared<Dialler>(socket_.get_executor(), std::move(addresses), connected);
    dialler_ = dialler;
    dialler->dial_next();
  };
  // All lookups share one thread, so a slow one must not hold up an address that needs none.
  error_code not_numeric;
  if (const auto address = asio::ip::make_address(server.host, not_numeric); !not_numeric)
    return dial({{address, server.port}});
  const auto resolver = std::make_shared<asio::ip::tcp::resolver>(socket_.get_executor());
  resolver->async_resolve(server.host, std::to_string(server.port),
                          [this, resolver, dial, done = std::move(done)](error_code error, const auto& found) {
                            if (error || is_closed_) return done(error ? error : asio::error::operation_aborted, 0);
                            dial({found.begin(), found.end()});
                          });
}

void Stream::close() {
  is_closed_ = true;
  if (const auto dialler = dialler_.lock()) dialler->cancel();
  error_code ignored;
  std::ignore = socket_.close(ignored);
}

void Stream::secure(const Tls& tls, const std::string& host, Done done) {
  secured_ = std::make_unique<Secured>(socket_, *tls);
  SSL* session = secured_->native_handle();
  X509_VERIFY_PARAM* expected = SSL_get0_param(session);
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) != 1) {
    if (X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size()) != 1)
      return done(asio::error::invalid_argument, 0);
    SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, std::string(host).data());
  }
  secured_->async_handshake(ssl::stream_base::client, [done = std::move(done)](error_code error) { done(error, 0); });
}

std::string Stream::distrust() const {
  const long verdict = secured_ ? SSL_get_verify_result(secured_->native_handle()) : X509_V_OK;
  return verdict == X509_V_OK ? "" : X509_verify_cert_error_string(verdict);
}

void Stream::read_some(std::span<char> space, Done done) {
  const auto buffer = asio::buffer(space.data(), space.size());
  if (!secured_) return socket_.async_read_some(buffer, std::move(done));
  // Every protocol here delimits its messages, so a close without TLS's close_notify cannot truncate one unnoticed.
  secured_->async_read_some(buffer, [done = std::move(done)](error_code error, std::size_t bytes) {
    done(error == ssl::error::stream_truncated ? asio::error::eof : error, bytes);
  });
}

void Stream::write(const std::vector<asio::const_buffer>& buffers, Done done) {
  // Asio's default condition would cut the write into system calls of 64 KiB.
  const auto all_at_once = [](error_code error, std::size_t) -> std::size_t { return error ? 0 : INT32_MAX; };
  secured_ ? asio::async_write(*secured_, buffers, all_at_once, std::move(done))
           : asio::async_write(socket_, buffers, all_at_once, std::move(done));
}

}  // namespace halfmq::net
