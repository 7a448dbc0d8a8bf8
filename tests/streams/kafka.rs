//! The Kafka nodes, over the wire to librdkafka's mock cluster.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

struct Kafka {
    producer: BaseProducer,
    cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Kafka {
    /// With the topic `in`.
    fn start(partitions: i32) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("in", partitions, 1).unwrap();
        Self {
            producer: ClientConfig::new()
                .set("bootstrap.servers", cluster.bootstrap_servers())
                .create()
                .unwrap(),
            cluster,
        }
    }

    fn send(&self, partition: i32, values: impl IntoIterator<Item = impl ToString>) {
        for value in values {
            self.producer
                .send(BaseRecord::to("in").partition(partition).key("key").payload(&value.to_string()))
                .unwrap();
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    fn node(&self, kind: &str, name: &str, reads: &[&str], settings: Value) -> Value {
        node(
            kind,
            name,
            reads,
            merged(json!({"topic": name, "bootstrap.servers": self.cluster.bootstrap_servers()}), settings),
        )
    }

    fn json(&self, settings: Value) -> Value {
        self.node(
            "kafka_stream_input",
            "in",
            &[],
            merged(json!({"format": "json", "schema": "ts TIMESTAMP, k STRING"}), settings),
        )
    }

    fn query(&self, topic: &str, settings: Value, statement: &str) -> Vec<String> {
        run(&[self.node("kafka_input", topic, &[], settings), sql("q", &[topic], statement), show(&["q"])])
            .table()
    }
}

#[test]
fn a_topic_is_written_and_read_with_sparks_columns() {
    let kafka = Kafka::start(2);
    let rows = generator("rows", json!([{"key": 7, "value": 1.5}]));
    let raw = "SELECT 'k' AS key, 'text' AS value, array(named_struct('key', 'h', 'value', binary('v'))) AS headers";
    let mut other = kafka.node("kafka_stream_output", "in", &["raw"], json!({}));
    other["component"] = json!("other");
    run(&[rows, kafka.node("kafka_output", "in", &["rows"], json!({})), sql("raw", &[], raw), other])
        .succeeds();
    assert_eq!(
        kafka.query("in", json!({}), "SELECT * FROM in_data LIMIT 0"),
        ["key|value|topic|partition|offset|timestamp|timestampType"]
    );
    let statement =
        "SELECT string(key), string(value), topic, string(headers[0].value) FROM in_data ORDER BY 1";
    assert_eq!(
        kafka.query("in", json!({"kafka_columns": "headers"}), statement)[1..],
        [r#"7|{"key":7,"value":1.5}|in|NULL"#, "k|text|in|v"]
    );
}

#[test]
fn a_stream_resumes_from_its_checkpoint_and_tells_its_group() {
    let (kafka, sandbox) = (Kafka::start(2), Sandbox::new());
    let nodes = [kafka.json(json!({"group.id": "g", "starting_offsets": "latest"})), save("out", "in")];
    kafka.send(0, [event(0, "old")]);
    sandbox.until_idle(&nodes).succeeds();
    for (partition, k) in [(0, "a"), (1, "b"), (0, "c")] {
        kafka.send(partition, [event(0, k)]);
        sandbox.until_idle(&nodes).succeeds();
    }
    assert_eq!(sandbox.rows("out", "k"), ["a", "b", "c"]);

    let mut config = ClientConfig::new();
    let group: BaseConsumer = config
        .set("bootstrap.servers", kafka.cluster.bootstrap_servers())
        .set("group.id", "g")
        .create()
        .unwrap();
    let mut list = TopicPartitionList::new();
    list.add_partition_range("in", 0, 1);
    let committed = group.committed_offsets(list, PATIENCE).unwrap();
    assert_eq!(
        committed.elements().iter().map(|element| element.offset()).collect::<Vec<_>>(),
        [3, 1].map(Offset::Offset)
    );
    kafka.send(1, ["next"]);
    assert_eq!(
        kafka.query(
            "in",
            json!({"group": {"id": "g"}, "starting_offsets": "group"}),
            "SELECT string(value) FROM in_data"
        )[1..],
        ["next"]
    );
}

#[test]
fn a_bad_message_names_its_offset_and_the_remedy_works() {
    let (kafka, sandbox) = (Kafka::start(1), Sandbox::new());
    kafka.send(0, [r#"{"k":"a"}"#, "{oops", r#"{"ts":"never"}"#, "{} {}", r#"{"k":"b"}"#]);
    sandbox
        .until_idle(&[kafka.json(json!({})), save("out", "in")])
        .fails(&["offset 1 of partition 0", "`rejected`"]);
    let [mut input, rejected] = publishing(kafka.json(json!({})), "rejected");
    sandbox.until_idle(&[input.clone(), rejected.clone(), save("out", "in")]).succeeds();
    input["type"] = json!("kafka_input");
    let batch = Sandbox::new();
    batch.run(&[input, rejected, save("out", "in")]).succeeds();
    for sandbox in [sandbox, batch] {
        assert_eq!(sandbox.rows("out", "k"), ["a", "b"]);
        assert_eq!(sandbox.rows("rejected", "offset value"), ["1|{oops", r#"2|{"ts":"never"}"#, "3|{} {}"]);
    }
}

#[test]
fn a_backlog_holds_the_watermark_back_and_an_idle_partition_does_not() {
    let (kafka, sandbox) = (Kafka::start(3), Sandbox::new());
    (0..2).for_each(|partition| kafka.send(partition, (0..10).map(|minute| event(minute * 60, "a"))));
    let settings = json!({"max_offsets_per_trigger": 3, "watermark": {"column": "ts", "delay": "0s", "idle_timeout": "1s"}});
    let running = sandbox.follow(&[kafka.json(settings), sql("q", &["in"], COUNT), save("out", "q")], &[]);
    eventually(|| sandbox.lines("out").len() == 9);
    assert!(!running.terminate().stderr.contains("late"));
    assert_eq!(sandbox.rows("out", "n"), ["2"; 9]);
}

#[test]
fn new_partitions_are_read_and_lost_offsets_are_an_error() {
    let sandbox = Sandbox::new();
    let run = |kafka: &Kafka, settings| sandbox.until_idle(&[kafka.json(settings), save("out", "in")]);
    let (small, larger, emptied) = (Kafka::start(1), Kafka::start(2), Kafka::start(2));
    [&small, &larger].into_iter().for_each(|kafka| kafka.send(0, [event(0, "a"), event(0, "b")]));
    run(&small, json!({})).succeeds();
    larger.send(1, [event(0, "c")]);
    run(&larger, json!({"starting_offsets": "latest"})).succeeds();
    emptied.send(0, [event(0, "d")]);
    run(&emptied, json!({})).fails(&["are lost", "offset 2 of partition 0", "fail_on_data_loss"]);
    run(&emptied, json!({"fail_on_data_loss": false})).succeeds().says(&["are lost"]);
    assert_eq!(sandbox.rows("out", "k"), ["a", "b", "c", "d"]);
}

#[test]
fn a_broker_that_goes_away_is_waited_for() {
    let (kafka, sandbox) = (Kafka::start(1), Sandbox::new());
    let nodes = [
        kafka.json(json!({})),
        kafka.node("kafka_stream_output", "copy", &["in"], json!({})),
        save("out", "in"),
    ];
    let mut running = sandbox.follow(&nodes, &[]);
    kafka.send(0, [event(0, "a")]);
    eventually(|| sandbox.lines("out").len() == 1);
    kafka.cluster.broker_down(1).unwrap();
    running.says("retrying in");
    kafka.cluster.broker_up(1).unwrap();
    kafka.send(0, [event(0, "b")]);
    eventually(|| sandbox.lines("out").len() == 2);
    running.terminate();
    assert_eq!(
        kafka.query("copy", json!({"schema": "k STRING"}), "SELECT k FROM copy_data ORDER BY k"),
        ["k", "a", "b"]
    );
}

#[test]
fn after_kills_files_have_each_message_once_and_a_topic_has_them_all() {
    let (kafka, sandbox) = (Kafka::start(2), Sandbox::new());
    (0..2).for_each(|partition| {
        kafka.send(partition, (0..300).map(|at| event(at, &format!("{partition}-{at}"))))
    });
    let copy = kafka.node("kafka_stream_output", "copy", &["in"], json!({}));
    kills::survive(
        &sandbox,
        &[kafka.json(json!({"max_offsets_per_trigger": 10})), save("out", "in"), copy],
        10,
    );
    let rows = sandbox.rows("out", "k");
    assert_eq!((rows.len(), rows.iter().collect::<std::collections::HashSet<_>>().len()), (600, 600));
    assert_eq!(
        kafka.query("copy", json!({"schema": "k STRING"}), "SELECT count(DISTINCT k) FROM copy_data")[1],
        "600"
    );
}

#[test]
fn wrong_settings_are_named_and_no_password_is_shown() {
    let (kafka, sandbox) = (Kafka::start(1), Sandbox::new());
    sandbox.write("trust.jks", [0xfe, 0xed, 0xfe, 0xed]);
    let mistakes = [
        (json!({"schema": null}), "needs a `schema`"),
        (json!({"starting_offsets": "yesterdy"}), "starting_offsets"),
        (json!({"topic": "a,b"}), "one topic"),
        (json!({"kafka.plugin.library.paths": "evil.so"}), "cannot be set"),
        (json!({"kafka.sasl.pasword": "hunter2"}), "no such property"),
        (json!({"ssl_truststore_location": "trust.jks"}), "keytool"),
        (json!({"sasl": {"username": "ada", "password": "hunter2"}}), "SASL"),
    ];
    for (settings, words) in mistakes {
        assert!(
            !sandbox
                .until_idle(&[kafka.json(settings), save("out", "in")])
                .fails(&[words])
                .stderr
                .contains("hunter2")
        );
    }
}
