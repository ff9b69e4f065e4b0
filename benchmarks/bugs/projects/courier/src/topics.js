// In a pattern, * stands for exactly one part of a topic: "order.*" matches "order.paid".
export function matchesTopic(pattern, topic) {
  const wanted = pattern.split(".");
  const parts = topic.split(".");
  if (wanted.length !== parts.length) return false;
  return wanted.every((part, index) => part === "*" || part === parts[index]);
}
