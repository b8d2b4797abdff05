// Saves the bytes of a message from Python as a file.
export default {
  initialize({ model }) {
    model.on("msg:custom", ({ name, type }, [bytes]) => {
      const link = document.createElement("a");
      link.href = URL.createObjectURL(new Blob([bytes], { type }));
      link.download = name;
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 10000);
    });
  },
  render() {},
};
