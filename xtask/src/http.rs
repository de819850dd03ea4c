//! HTTP/1.1 on one socket. A client library would cost more than the servers that the benchmark
//! measures, and cannot send the malformed requests of the soak test.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use httparse::Status;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::{Position, Url};

pub(crate) fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(future)
}

/// Encodes a request with a JSON body. Each line of `headers` ends in CRLF.
pub(crate) fn encode_request(method: &str, url: &Url, headers: &str, body: &str) -> Vec<u8> {
    let (path, host) = (&url[Position::BeforePath..], url.authority());
    let mut bytes = Vec::with_capacity(512 + body.len());
    write!(
        bytes,
        "{method} {path} HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
    .expect("writing to a Vec cannot fail");
    bytes
}

pub(crate) struct Connection {
    pub url: Url,
    stream: TcpStream,
    received: Vec<u8>,
}

impl Connection {
    pub(crate) async fn open(url: &Url) -> Result<Self> {
        let stream = TcpStream::connect(url.authority()).await;
        let stream = stream.with_context(|| format!("cannot connect to {url}"))?;
        stream.set_nodelay(true)?;
        Ok(Self {
            url: url.clone(),
            stream,
            received: Vec::new(),
        })
    }

    pub(crate) async fn post_json(&mut self, headers: &str, body: &str) -> Result<Response<'_>> {
        self.write_bytes(&encode_request("POST", &self.url, headers, body))
            .await?;
        self.read_response().await
    }

    pub(crate) async fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(bytes).await?)
    }

    pub(crate) async fn read_response(&mut self) -> Result<Response<'_>> {
        self.received.clear();
        let (status, head_length, framing) = loop {
            self.fill_buffer().await?;
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut head = httparse::Response::new(&mut headers);
            if let Status::Complete(length) = head.parse(&self.received)? {
                break (
                    head.code.context("the response has no status code")?,
                    length,
                    Framing::from_headers(head.headers)?,
                );
            }
        };
        let body = match framing {
            Framing::Length(length) => {
                self.fill_buffer_to(head_length + length).await?;
                Cow::Borrowed(&self.received[head_length..])
            }
            Framing::Chunked => Cow::Owned(self.receive_chunks(head_length).await?),
        };
        Ok(Response {
            status,
            head: &self.received[..head_length],
            body,
        })
    }

    async fn receive_chunks(&mut self, mut position: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let size = httparse::parse_chunk_size(&self.received[position..]);
            let Status::Complete((size_line_length, size)) =
                size.ok().context("invalid chunk size line")?
            else {
                self.fill_buffer().await?;
                continue;
            };
            let data =
                position + size_line_length..position + size_line_length + usize::try_from(size)?;
            position = data.end + "\r\n".len();
            self.fill_buffer_to(position).await?;
            if data.is_empty() {
                return Ok(body);
            }
            body.extend(&self.received[data]);
        }
    }

    async fn fill_buffer_to(&mut self, length: usize) -> Result<()> {
        while self.received.len() < length {
            self.fill_buffer().await?;
        }
        Ok(())
    }

    async fn fill_buffer(&mut self) -> Result<()> {
        self.received.reserve(8192);
        let byte_count = self.stream.read_buf(&mut self.received).await?;
        ensure!(byte_count > 0, "the server closed the connection");
        Ok(())
    }
}

pub(crate) struct Response<'a> {
    pub status: u16,
    head: &'a [u8],
    pub body: Cow<'a, [u8]>,
}

impl Response<'_> {
    pub(crate) fn get_header(&self, name: &str) -> Option<&str> {
        let lines = str::from_utf8(self.head).ok()?.lines();
        let mut headers = lines.filter_map(|line| line.split_once(':'));
        let (_, value) = headers.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.trim())
    }

    /// Returns the JSON of a 200 response: the body, or the data of the last SSE event.
    pub(crate) fn extract_message(&self) -> Result<&str> {
        ensure!(self.status == 200, "{self}");
        let text = str::from_utf8(&self.body)?;
        if text.starts_with('{') {
            return Ok(text);
        }
        let data = text
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("data:"));
        data.with_context(|| format!("no JSON in {self}"))
    }

    pub(crate) fn parse_json(&self) -> Result<Value> {
        Ok(serde_json::from_str(self.extract_message()?)?)
    }
}

impl std::fmt::Display for Response<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "HTTP {}: {:.500}",
            self.status,
            String::from_utf8_lossy(&self.body)
        )
    }
}

enum Framing {
    Length(usize),
    Chunked,
}

impl Framing {
    fn from_headers(headers: &[httparse::Header]) -> Result<Self> {
        for header in headers {
            if header.name.eq_ignore_ascii_case("content-length") {
                return Ok(Self::Length(str::from_utf8(header.value)?.parse()?));
            }
            if header.name.eq_ignore_ascii_case("transfer-encoding") {
                return Ok(Self::Chunked);
            }
        }
        Ok(Self::Length(0))
    }
}
